package pages_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var must = sinktest.Must

func TestFolderKeepsTheContract(t *testing.T) {
	t.Parallel()
	sinktest.Contract(t, sinktest.FolderDestination)
}
