package pg

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// checkParameters names those that hosts and ORMs print for other drivers. lib/pq would send each to
// the server as a setting, and the server would refuse the connection.
func checkParameters(query url.Values) error {
	var faults []string
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if remedy := parameterRemedy(key, query.Get(key)); remedy != "" {
			faults = append(faults, fmt.Sprintf("%q, which the driver does not know: %s", key, remedy))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("has %s", strings.Join(faults, "; and "))
}

func parameterRemedy(key, value string) string {
	if strings.HasPrefix(key, "keepalives") {
		return "remove it (TCP keep-alive is always on)"
	}
	switch strings.ToLower(key) {
	case "channel_binding", "channelbinding", "sslaccept":
		return "remove it, and write sslmode=verify-full to have the server's identity checked"
	case "pgbouncer", "pool_mode", "statement_cache_size", "prepared_statements", "preparethreshold", "default_query_exec_mode":
		return "remove it, and write nothing in its place (a pooler needs no setting)"
	case "schema", "currentschema":
		return fmt.Sprintf("write search_path=%s in its place or, behind PgBouncer, set search_path with ALTER ROLE", url.QueryEscape(value))
	case "ssl":
		return "write sslmode=require, or sslmode=disable, in its place"
	case "connection_limit", "pool_timeout", "pool_size", "pool_max_conns", "socket_timeout", "gssencmode", "sslcompression", "supa":
		return "remove it"
	}
	return ""
}
