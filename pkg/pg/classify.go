package pg

import (
	"slices"
	"strings"

	"github.com/lib/pq"
)

// Class says what is to blame for an error, and so what can be done about it.
type Class int

// The classes.
const (
	NoError    Class = iota // no error
	Outage                  // the server, the pooler or the way there; trying again may help
	Contention              // a lock that another transaction holds
	Timeout                 // the statement ran into its time limit, or was cancelled
	BadRow                  // the contents of one row could have caused it
	BadSetup                // the statement would fail for any row: a missing grant, column or file
)

// classes maps the starts of SQLSTATEs to classes, and the first match counts. Triggers raise codes
// of their own making, so any that is not listed is a BadRow.
var classes = []struct {
	class    Class
	prefixes string
}{
	{Contention, "55P03 40P01 40001"},
	{Timeout, "57014"},
	// The statement's own excess, such as over temp_file_limit; and a sequence that is used up.
	{BadSetup, "53400 2200H"},
	// A pooler's refusal, a lack of resources, a shutdown, bad storage, and a server that has turned read-only.
	{Outage, "08P 53 57P 58030 25006"},
	// On a connection that lives on, the rest of 08 is about a foreign server, and the rest of 58 about a file.
	{BadSetup, "03 08 0A 0B 0F 0L 0P 0Z 24 25 26 28 2B 2D 34 3B 3D 3F 40 42 55 57 58 72 F0 HV XX"},
}

// Classify is the one place that sorts the errors of a statement.
func Classify(err error) Class {
	server := pq.As(err)
	switch {
	case err == nil:
		return NoError
	case server == nil || server.Fatal():
		return Outage
	// A WITH CHECK policy refuses one row with the code of a missing grant. The routine's name is in no language.
	case server.Code == "42501" && server.Routine == "ExecWithCheckOptions":
		return BadRow
	}
	matches := func(prefix string) bool { return strings.HasPrefix(string(server.Code), prefix) }
	for _, c := range classes {
		if slices.ContainsFunc(strings.Fields(c.prefixes), matches) {
			return c.class
		}
	}
	return BadRow
}
