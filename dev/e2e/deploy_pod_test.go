//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// object is what these tests read of any Kubernetes object.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas          int
		Selector          json.RawMessage
		Ports             []struct{ TargetPort string }
		Template          *template
		Schedule          string
		ConcurrencyPolicy string
		JobTemplate       struct {
			Spec struct {
				ActiveDeadlineSeconds int
				Template              *template
			}
		}
	}
}

type template struct {
	Metadata struct{ Labels map[string]string }
	Spec     json.RawMessage
}

type podSpec struct {
	InitContainers, Containers []container
	Volumes                    []struct {
		Name      string
		ConfigMap reference
	}
}

type reference struct {
	Name, Key string
	Optional  bool
}

type container struct {
	Name          string
	Command, Args []string
	EnvFrom       []struct{ ConfigMapRef, SecretRef *reference }
	Env           []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef *reference }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                  []struct{ Name, MountPath string }
	LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
	Resources                     struct{ Requests, Limits map[string]string }
}

func decode[T any](t *testing.T, data []byte) T {
	t.Helper()
	var value T
	must(t, json.Unmarshal(data, &value))
	return value
}

// node stands in for a kubelet: it runs a container's command as a process, with loopback
// addresses in place of the cluster's.
type node struct {
	t        *testing.T
	objects  []object
	services []string // pairs of an address in the cluster and its stand-in
}

func (n *node) find(kind, name string) (object, bool) {
	i := slices.IndexFunc(n.objects, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		return object{}, false
	}
	return n.objects[i], true
}

// data returns the keys and values of a ConfigMap or Secret.
func (n *node) data(kind string, ref *reference) map[string]string {
	n.t.Helper()
	if ref == nil {
		return nil
	}
	source, found := n.find(kind, ref.Name)
	if _, hasKey := source.Data[ref.Key]; !ref.Optional && (!found || ref.Key != "" && !hasKey) {
		n.t.Fatalf("there is no %s %+v", kind, ref)
	}
	values := map[string]string{}
	for key, value := range source.Data {
		if kind == "Secret" {
			value = string(decode[[]byte](n.t, []byte(`"`+value+`"`)))
		}
		values[key] = value
	}
	return values
}

func (n *node) environment(c container) map[string]string {
	env := map[string]string{}
	for _, from := range c.EnvFrom {
		maps.Copy(env, n.data("ConfigMap", from.ConfigMapRef))
		maps.Copy(env, n.data("Secret", from.SecretRef))
	}
	for _, v := range c.Env {
		env[v.Name] = v.Value
		if ref := v.ValueFrom.SecretKeyRef; ref != nil {
			env[v.Name] = n.data("Secret", ref)[ref.Key]
		}
	}
	return env
}

// run runs a pod's init containers, starts its one container, and waits for that to pass its probes.
func (n *node) run(name string, pod podSpec) (process *pgtest.Process, address string) {
	n.t.Helper()
	for _, c := range pod.InitContainers {
		if _, code := finish(n.t, n.start(name, pod, c, "")); code != 0 {
			n.t.Fatalf("the init container %s failed", c.Name)
		}
	}
	c, address := pod.Containers[0], freeAddr(n.t)
	process = n.start(name, pod, c, address)
	for _, get := range []struct{ Path, Port string }{c.LivenessProbe.HTTPGet, c.ReadinessProbe.HTTPGet} {
		if get.Port != c.Ports[0].Name {
			n.t.Errorf("%s probes the port %q, which it does not have", name, get.Port)
		}
		awaitProbe(n.t, address, get.Path, http.StatusOK)
	}
	return process, address
}

func (n *node) start(name string, pod podSpec, c container, address string) *pgtest.Process {
	n.t.Helper()
	pairs := slices.Clone(n.services)
	for _, port := range c.Ports {
		pairs = append(pairs, fmt.Sprintf("=:%d", port.ContainerPort), "="+address)
	}
	for _, mount := range c.VolumeMounts {
		dir := n.t.TempDir()
		pairs = append(pairs, mount.MountPath, dir)
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name {
				for file, text := range n.data("ConfigMap", &volume.ConfigMap) {
					must(n.t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o400))
				}
			}
		}
	}
	local := strings.NewReplacer(pairs...)

	args, env := slices.Concat(c.Command[1:], c.Args), []string{"PRESSTIME_ID=" + name} // in a pod, the host name
	for i := range args {
		args[i] = local.Replace(args[i])
	}
	for key, value := range n.environment(c) {
		env = append(env, key+"="+local.Replace(value))
	}
	n.keepToLoopback(slices.Concat(args, env))
	return start(n.t, c.Command[0], env, args...)
}

// keepToLoopback stops the test before a program is given an address that has no stand-in.
func (n *node) keepToLoopback(settings []string) {
	n.t.Helper()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if !slices.Contains([]string{"--listen", "PRESSTIME_LISTEN", "PRESSTIME_DATABASE_URL", "PRESSTIME_ETCD_ENDPOINTS"}, key) {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "//" + value
		}
		if u, err := url.Parse(value); err != nil || u.Hostname() != "127.0.0.1" {
			n.t.Fatalf("no Service or container port matches %s", setting)
		}
	}
}
