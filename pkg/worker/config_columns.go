package worker

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// joinColumns rewrites a rule's key: [a, b] and data: [a, b] as the text a, b, which is what deadline.Config holds.
func joinColumns(all []entry) {
	isNested := func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode } // left for the decoder to refuse
	for _, e := range all {
		hasColumns := e.is("deadlines", "*", "key") || e.is("deadlines", "*", "data")
		if !hasColumns || e.value.Kind != yaml.SequenceNode || slices.ContainsFunc(e.value.Content, isNested) {
			continue
		}
		var names []string
		for _, item := range e.value.Content {
			name := item.Value
			if strings.Contains(name, ",") && !strings.HasPrefix(name, `"`) {
				name = `"` + name + `"`
			}
			names = append(names, name)
		}
		*e.value = yaml.Node{Kind: yaml.ScalarNode, Tag: textTag, Value: strings.Join(names, ", ")}
	}
}
