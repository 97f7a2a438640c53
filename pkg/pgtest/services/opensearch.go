package services

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/presstime/presstime/pkg/pgtest"
)

const nobody = 65534

// StartOpenSearch starts a single node with no security.
func StartOpenSearch(ctx context.Context) (*Server, error) {
	return start(ctx, "opensearch", func(s *Server, install string) error {
		ports, err := freePorts(2)
		if err != nil {
			return err
		}
		// It writes into its own home and refuses root, while the install may be in a folder that
		// only root can enter. So it runs from a mirror.
		env, work := filepath.Join(s.dir.Path, "env"), filepath.Join(s.dir.Path, "work")
		home := filepath.Join(env, "libexec/opensearch")
		err = errors.Join(mirror(install, env), os.CopyFS(work, os.DirFS(filepath.Join(home, "config"))),
			os.RemoveAll(filepath.Join(home, "logs")), os.Symlink(work, filepath.Join(home, "logs")),
			os.MkdirAll(filepath.Join(home, "plugins"), 0o755))
		if err != nil {
			return err
		}
		s.URL = "http://127.0.0.1:" + ports[0]
		s.ready = answersOK(s.URL + "/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=1s")
		s.command = pgtest.Command{
			Path: filepath.Join(home, "bin/opensearch"),
			Args: []string{
				"-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1", "-Ehttp.port=" + ports[0], "-Etransport.port=" + ports[1],
				"-Epath.data=" + work + "/data", "-Epath.logs=" + work, "-Ecluster.routing.allocation.disk.threshold_enabled=false",
			},
			Env: []string{
				"OPENSEARCH_JAVA_HOME=" + env + "/lib/jvm", "OPENSEARCH_PATH_CONF=" + work, "OPENSEARCH_TMPDIR=" + work, "TMPDIR=" + work,
				"OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:-AlwaysPreTouch",
			},
		}
		if os.Geteuid() != 0 {
			return nil
		}
		user := strconv.Itoa(nobody)
		s.command.Args = append([]string{"--reuid", user, "--regid", user, "--clear-groups", "--pdeathsig", "KILL", s.command.Path}, s.command.Args...)
		s.command.Path = "setpriv"
		return filepath.WalkDir(work, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, nobody, nobody))
		})
	})
}

// mirror makes a tree of hard links, or of copies where it crosses file systems.
func mirror(from, to string) error {
	return filepath.WalkDir(from+"/", func(path string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, path[len(from):])
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return errors.Join(os.Mkdir(target, 0o755), os.Chmod(target, 0o755))
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, target))
		case os.Link(path, target) == nil:
			return nil
		}
		content, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(target, content, 0o755))
	})
}
