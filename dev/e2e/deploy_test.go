//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestEveryOverlayIsAcceptedAndItsContainersWork(t *testing.T) {
	t.Parallel()
	k := startKubernetes(t)
	overlays, err := filepath.Glob("../../deploy/k8s/overlays/*")
	if err != nil || len(overlays) == 0 {
		t.Fatalf("no overlays: %v", err)
	}
	for _, overlay := range overlays {
		name := filepath.Base(overlay)
		t.Run(name, func(t *testing.T) {
			in := newEmptyInstallation(t)
			k.addNamespace(t, name)
			if name != "trial" {
				k.kubectl(t, "", "-n", name, "create", "secret", "generic", "presstime", "--from-literal=api-tokens="+operatorTokens,
					"--from-literal=migrate-database-url="+in.url, "--from-literal=poller-database-url="+in.url, "--from-literal=api-database-url="+in.url)
			}
			k.kubectl(t, "", "-n", name, "apply", "--validate=strict", "-k", overlay)
			applied := k.kubectl(t, "", "-n", name, "get", "-o", "json", "deployments,cronjobs,services,poddisruptionbudgets,configmaps,secrets")
			n := &node{t: t, objects: decode[struct{ Items []object }](t, applied).Items}
			pods := admitPods(k, name, n)
			n.services = []string{"presstime-etcd:2379", in.startEtcd().Endpoints()[0]}
			if postgres, ok := pods["postgres"]; ok {
				in.startTrialDatabase(n, postgres.Containers[0])
			}

			_, api := n.run("api", pods["api"])
			tokens := strings.Split(n.environment(pods["api"].Containers[0])["PRESSTIME_API_TOKENS"], ":")
			(&desk{t, api, tokens[len(tokens)-1]}).call(http.MethodGet, "/v1/channels", "")

			if n.environment(pods["poller"].Containers[0])["PRESSTIME_CONFIG"] == "" {
				t.Error("check, once and forget, run by kubectl exec, would not see the configuration")
			}

			replicas, roles := 2, "0 leader, 1 standby" // the pods of two ticks overlap
			if poller, ok := n.find("Deployment", "presstime-poller"); ok {
				replicas, roles = poller.Spec.Replicas, "0 leader, 1 standby, 2 standby"
			} else {
				checkCronJob(n, pods["poller"].Containers[0])
			}
			var pollers []*pgtest.Process
			for i := range replicas {
				poller, _ := n.run(fmt.Sprint(i), pods["poller"])
				pollers = append(pollers, poller)
				in.await("leader", "SELECT role FROM presstime.pollers WHERE id = '0'")
			}
			in.awaitPollers(roles)
			in.addDesk()
			in.approve(20, time.Second)
			must(t, pollers[0].Stop())
			in.awaitPublished()
		})
	}
}

// admitPods has the server admit the pod of each workload, and returns them by component.
func admitPods(k kubernetes, namespace string, n *node) map[string]podSpec {
	t, pods := n.t, map[string]podSpec{}
	var labels []map[string]string
	for _, o := range n.objects {
		pod := o.Spec.Template
		if o.Kind == "CronJob" {
			pod = o.Spec.JobTemplate.Spec.Template
		}
		if pod == nil {
			continue
		}
		k.kubectl(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": %s}`, o.Metadata.Name, pod.Spec),
			"-n", namespace, "create", "--dry-run=server", "-f", "-")
		spec := decode[podSpec](t, pod.Spec)
		for _, c := range append(spec.InitContainers, spec.Containers...) {
			if c.Resources.Requests["cpu"] == "" || c.Resources.Limits["memory"] == "" {
				t.Errorf("the container %s of %s has no resources", c.Name, o.Metadata.Name)
			}
		}
		pods[pod.Metadata.Labels["app.kubernetes.io/component"]], labels = spec, append(labels, pod.Metadata.Labels)
	}
	for _, o := range n.objects {
		var selector map[string]string
		switch o.Kind {
		case "Service":
			must(t, json.Unmarshal(o.Spec.Selector, &selector))
			if pod := pods[selector["app.kubernetes.io/component"]]; len(pod.Containers) == 0 || pod.Containers[0].Ports[0].Name != o.Spec.Ports[0].TargetPort {
				t.Errorf("the Service %s leads to no port", o.Metadata.Name)
			}
		case "PodDisruptionBudget":
			selector = decode[struct{ MatchLabels map[string]string }](t, o.Spec.Selector).MatchLabels
		default:
			continue
		}
		if !slices.ContainsFunc(labels, func(l map[string]string) bool { return maps.Equal(l, selector) }) {
			t.Errorf("the %s %s selects no pod", o.Kind, o.Metadata.Name)
		}
	}
	return pods
}

// startTrialDatabase makes the user and the database that the image of PostgreSQL would.
func (in *installation) startTrialDatabase(n *node, postgres container) {
	env := n.environment(postgres)
	in.exec(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", env["POSTGRES_USER"], env["POSTGRES_PASSWORD"]))
	in.exec(fmt.Sprintf("CREATE DATABASE %s OWNER %s", env["POSTGRES_DB"], env["POSTGRES_USER"]))
	in.connect(pgtest.Server(in.t).URL(env["POSTGRES_DB"]))
	n.services = append(n.services, fmt.Sprintf("presstime-postgres:%d", postgres.Ports[0].ContainerPort), pgtest.Server(in.t).Addr())
}

func checkCronJob(n *node, poller container) {
	job, _ := n.find("CronJob", "presstime-poller")
	lasts, err := time.ParseDuration(strings.TrimPrefix(poller.Args[0], "--for="))
	must(n.t, err)
	deadline := time.Duration(job.Spec.JobTemplate.Spec.ActiveDeadlineSeconds) * time.Second
	if job.Spec.Schedule != "* * * * *" || job.Spec.ConcurrencyPolicy != "Allow" || lasts <= time.Minute || deadline <= lasts {
		n.t.Errorf("a poller must outlast its tick and end before its deadline: %s of %s, in %+v", lasts, deadline, job.Spec)
	}
}

func TestAlertsFireAsDocumented(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command(deployTool(t, "promtool"), "test", "rules", "../../deploy/prometheus/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
	listen := newInstallation(t).startReplica("a", sinkFile(t, folderSink("site", t.TempDir(), ""))).listen
	awaitSeries(t, listen, "presstime_database_up 1", `presstime_still_public_seconds{kind="deliver:site"} 0`)
	_, scraped := probe(listen, "/metrics")

	rules, tests, manual := readFile(t, "../../deploy/prometheus/alerts.yaml"), readFile(t, "../../deploy/prometheus/alerts_test.yaml"), readFile(t, "../../docs/operations.md")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		wantText(t, tests, "alertname: "+alert[1]+"\n")
		wantText(t, manual, "\n### "+alert[1]+"\n")
	}
	for _, series := range regexp.MustCompile(`presstime_\w+`).FindAllString(rules, -1) {
		wantText(t, scraped, "# TYPE "+series+" ")
	}
	for _, series := range regexp.MustCompile(`# TYPE (presstime_\w+)`).FindAllStringSubmatch(scraped, -1) {
		wantText(t, manual, "`"+series[1]+"`")
	}
}
