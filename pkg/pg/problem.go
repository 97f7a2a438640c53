package pg

import (
	"fmt"
	"strings"
)

// Problem is something that stands in the way of using a database, with the SQL that mends it.
type Problem struct {
	Cause string
	Mend  []string
}

// String is SQL: a comment, and the statements under it. A name in the cause may hold a line break,
// which would end the comment.
func (p Problem) String() string {
	comment := "-- " + strings.NewReplacer("\n", " ", "\r", " ").Replace(p.Cause)
	return strings.Join(append([]string{comment}, p.Mend...), "\n")
}

// MendScript is the problems as one text that can be run.
func MendScript(problems []Problem) string {
	texts := make([]string, len(problems))
	for i, p := range problems {
		texts[i] = p.String()
	}
	return strings.Join(texts, "\n\n")
}

// Refuse returns an ErrSetup of which all but the first line is SQL, or nil if there is no problem.
func Refuse(problems []Problem) error {
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%w as it is, and nothing was changed. Read this SQL, then run it or mend each cause your own way:\n\n%s", ErrSetup, MendScript(problems))
}
