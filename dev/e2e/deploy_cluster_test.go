//go:build integration

package e2e

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/etcd"
)

// deployTool returns the path of a program that scripts/install-deploy-tools.sh installs.
func deployTool(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("PRESSTIME_DEPLOY_TOOLS"), ".tools/deploy"), "bin", name)
	if !filepath.IsAbs(path) {
		path = filepath.Join("../..", path)
	}
	path, err := filepath.Abs(path)
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run scripts/install-deploy-tools.sh: %v", err)
	}
	return path
}

// kubernetes is a real API server on loopback, with no nodes and no controllers.
type kubernetes struct{ kubectlPath, dir string }

func startKubernetes(t *testing.T) kubernetes {
	t.Helper()
	store, err := etcd.Start(etcd.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })

	k := kubernetes{deployTool(t, "kubectl"), t.TempDir()}
	write := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(k.dir, name), []byte(text), 0o600))
		return filepath.Join(k.dir, name)
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyFile := write("accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	address, token := freeAddr(t), rand.Text()
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
		clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}],
		users: [{name: test, user: {token: %q}}], contexts: [{name: test, context: {cluster: test, user: test}}]}`, address, token))

	server, err := pgtest.Command{Path: deployTool(t, "kube-apiserver"), Args: []string{
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port, "--cert-dir=" + k.dir,
		"--etcd-servers=" + strings.Join(store.Endpoints(), ","), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file=" + write("tokens.csv", token+",test,1,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile,
	}}.Start()
	must(t, err)
	t.Cleanup(func() {
		_ = server.Signal(os.Kill) // its graceful exit is slow, and it holds nothing
		<-server.Done()
	})
	pgtest.Eventually(t, "kube-apiserver", func() bool {
		select {
		case <-server.Done():
			t.Fatalf("kube-apiserver ended:\n%s", server.Output())
		default:
		}
		_, err := k.try("", "get", "--raw=/readyz")
		return err == nil
	})
	return k
}

// try runs kubectl, for which a warning, as of a pod that is not restricted, is an error.
func (k kubernetes) try(input string, args ...string) ([]byte, error) {
	cmd := exec.Command(k.kubectlPath, append([]string{
		"--kubeconfig", filepath.Join(k.dir, "kubeconfig"), "--cache-dir", filepath.Join(k.dir, "cache"), "--warnings-as-errors", "--request-timeout=30s",
	}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(input), &stderr, []string{"HOME=" + k.dir}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

func (k kubernetes) kubectl(t *testing.T, input string, args ...string) []byte {
	t.Helper()
	out, err := k.try(input, args...)
	must(t, err)
	return out
}

// addNamespace makes one that enforces the restricted standard, and shows that it does.
func (k kubernetes) addNamespace(t *testing.T, name string) {
	t.Helper()
	k.kubectl(t, fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata:
  name: %[1]s
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: %[1]s}`, name), "create", "-f", "-")
	_, err := k.try("", "-n", name, "run", "plain", "--image=presstime:dev", "--dry-run=server")
	wantText(t, fmt.Sprint(err), `violates PodSecurity "restricted`)
}
