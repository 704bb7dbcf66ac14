package scale

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"k8s.io/client-go/rest"
)

const (
	mebibyte = 1 << 20
	// tick is the unit of CPU time in /proc.
	tick = 10 * time.Millisecond
)

// cost is what one piece of work took.
type cost struct {
	wall time.Duration
	// cpu and rss are of pennant-hub and its build workers. rss is the peak during the work, in bytes.
	cpu time.Duration
	rss float64
	// serverCPU is of the API server and etcd, and ownCPU of this process: the agents, or the floor's client.
	serverCPU, ownCPU time.Duration
	// requests counts all that ask the API server to write, with dry runs and conflicts, but not its own or the hub's Lease.
	requests float64
	bytes    float64
	written  ledger
}

// measure times work. The other costs run on until the hub has come to rest.
func (h *hub) measure(profile string, work func()) (c cost) {
	h.settle()
	ledger, requests, bytes := h.ledger(), h.writeRequests(), h.bytesIntoEtcd()
	for _, p := range h.family(h.program.PID()) {
		check(h.t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID), []byte("5"), 0)) // resets the peak RSS
	}
	cpu, _ := h.usage()
	serverCPU, ownCPU := h.othersCPU()
	saveProfiles := h.profile(profile)
	start := time.Now()
	work()
	c.wall = time.Since(start)
	h.settle()
	c.cpu, c.rss = h.usage()
	c.serverCPU, c.ownCPU = h.othersCPU()
	saveProfiles()
	c.cpu, c.serverCPU, c.ownCPU = c.cpu-cpu, c.serverCPU-serverCPU, c.ownCPU-ownCPU
	c.written, c.requests, c.bytes = h.ledger().since(ledger), h.writeRequests()-requests, h.bytesIntoEtcd()-bytes
	return c
}

// settle waits, for ten seconds at most, until the hub uses less than a tenth of a core.
func (h *hub) settle() {
	const window = 300 * time.Millisecond
	for range 10 * time.Second / window {
		before, _ := h.usage()
		time.Sleep(window)
		if after, _ := h.usage(); after-before < window/10 {
			return
		}
	}
}

// family returns a process and its children; none for the id 0 of one that has ended.
func (h *hub) family(parent int) (family []procfs.ProcStat) {
	all, err := procfs.AllProcs()
	if err != nil {
		h.t.Fatalf("the benchmark reads CPU time and memory from /proc, so it needs Linux: %v", err)
	}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && parent != 0 && (p.PID == parent || stat.PPID == parent) {
			family = append(family, stat)
		}
	}
	return family
}

func (h *hub) othersCPU() (servers, own time.Duration) {
	for _, p := range h.family(os.Getpid()) {
		if cpu := time.Duration(p.UTime+p.STime) * tick; p.PID == os.Getpid() {
			own = cpu
		} else if p.PID != h.program.PID() {
			servers += cpu
		}
	}
	return servers, own
}

func (h *hub) usage() (cpu time.Duration, peakRSS float64) {
	for _, stat := range h.family(h.program.PID()) {
		cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		p, err := procfs.NewProc(stat.PID)
		if err != nil {
			continue // a worker has just ended
		}
		status, _ := p.NewStatus()
		if peakRSS += float64(status.VmHWM); p.PID != h.program.PID() {
			peakRSS -= float64(status.RssFile) // a worker shares the program's pages with the hub
		}
	}
	return cpu, peakRSS
}

func (h *hub) bytesIntoEtcd() float64 {
	return h.metric(http.DefaultClient, h.etcd, "etcd_debugging_mvcc_total_put_size_in_bytes")[0].GetGauge().GetValue()
}

func (h *hub) writeRequests() (total float64) {
	admin, err := rest.HTTPClientFor(h.config)
	check(h.t, err)
	for _, series := range h.metric(admin, h.config.Host, "apiserver_request_total") {
		labels := map[string]string{}
		for _, pair := range series.GetLabel() {
			labels[pair.GetName()] = pair.GetValue()
		}
		if slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, labels["verb"]) && labels["resource"] != "leases" {
			total += series.GetCounter().GetValue()
		}
	}
	return total
}

func (h *hub) metric(client *http.Client, server, name string) []*dto.Metric {
	response, err := client.Get(server + "/metrics")
	check(h.t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, 64*mebibyte))
	check(h.t, err)
	if len(families[name].GetMetric()) == 0 {
		h.t.Fatalf("%s has no metric %s", server, name)
	}
	return families[name].GetMetric()
}
