package pg

import (
	"context"
	"fmt"
	"testing"

	"github.com/lib/pq"
)

func TestEachErrorHasOneClass(t *testing.T) {
	for want, errs := range map[Class][]error{
		NoError:    {nil},
		Outage:     {context.DeadlineExceeded, &pq.Error{Code: "53300"}, &pq.Error{Code: "25006"}, &pq.Error{Code: "08P01"}, &pq.Error{Code: "25P03", Severity: "FATAL"}},
		Contention: {&pq.Error{Code: "55P03"}, fmt.Errorf("wrapped: %w", &pq.Error{Code: "40P01"})},
		Timeout:    {&pq.Error{Code: "57014"}},
		BadRow:     {&pq.Error{Code: "23505"}, &pq.Error{Code: "45000"}, &pq.Error{Code: "P0001"}, &pq.Error{Code: "42501", Routine: "ExecWithCheckOptions"}},
		BadSetup:   {&pq.Error{Code: "42501"}, &pq.Error{Code: "2200H"}, &pq.Error{Code: "53400"}, &pq.Error{Code: "58P01"}, &pq.Error{Code: "08001"}, &pq.Error{Code: "55PT0"}},
	} {
		for _, err := range errs {
			if got := Classify(err); got != want {
				t.Errorf("%v (%s) has the class %d, want %d", err, Code(err), got, want)
			}
		}
	}
}
