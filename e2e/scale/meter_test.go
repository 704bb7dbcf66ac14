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

	"pennant.dev/pennant/internal/ops/sandbox/assets"
	"pennant.dev/pennant/internal/ops/sandbox/process"
)

const (
	mebibyte = 1 << 20
	// tick is the unit of CPU time in /proc.
	tick = 10 * time.Millisecond
)

// cost is what one piece of work took.
type cost struct {
	wall time.Duration
	// cpu is of every replica of pennant-hub, and rss of the leader, with their build workers. rss is the peak during
	// the work, in bytes.
	cpu time.Duration
	rss float64
	// serverCPU is of the API server and etcd, and etcdCPU a part of that. ownCPU is of this process: the agents, or the
	// floor's client.
	serverCPU, etcdCPU, ownCPU time.Duration
	// These are the peaks since the fleet's start, and the size of etcd's file.
	peakRSS, apiServerRSS, etcdRSS, ownRSS, database float64
	// requests counts all that ask the API server to write, with dry runs and conflicts, but not its own or the hub's Lease.
	requests float64
	bytes    float64
	written  ledger
}

// measure times work. The other costs run on until the hub has come to rest.
func (h *hub) measure(profile string, work func()) (c cost) {
	h.settle()
	ledger, requests, bytes := h.ledger(), h.writeRequests(), h.etcdGauge("etcd_debugging_mvcc_total_put_size_in_bytes")
	h.notePeak()
	for _, program := range append([]*process.Process{h.program}, h.followers...) {
		for _, p := range h.family(program.PID()) {
			// This resets the peak RSS. A worker may have ended meanwhile.
			if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID), []byte("5"), 0); p.PID == program.PID() {
				check(h.t, err)
			}
		}
	}
	defer h.profile(profile)() // also if the work fails
	before, start := h.sample(), time.Now()
	work()
	wall := time.Since(start)
	h.settle()
	check(h.t, h.group.Err())
	c = h.sample()
	c.wall, c.cpu, c.serverCPU, c.etcdCPU, c.ownCPU = wall, c.cpu-before.cpu, c.serverCPU-before.serverCPU, c.etcdCPU-before.etcdCPU, c.ownCPU-before.ownCPU
	c.written, c.requests = h.ledger().since(ledger), h.writeRequests()-requests
	c.bytes, c.database = h.etcdGauge("etcd_debugging_mvcc_total_put_size_in_bytes")-bytes, h.etcdGauge("etcd_mvcc_db_total_size_in_bytes")
	return c
}

// sample returns the CPU time and the peak memory of each process so far.
func (h *hub) sample() (c cost) {
	h.notePeak()
	c.peakRSS = h.peakRSS
	c.cpu, c.rss = h.usage()
	for _, p := range h.family(os.Getpid()) {
		switch cpu := time.Duration(p.UTime+p.STime) * tick; {
		case p.PID == os.Getpid():
			c.ownCPU, c.ownRSS = cpu, float64(statusOf(p).VmHWM)
		case p.Comm == string(assets.Etcd):
			c.serverCPU, c.etcdCPU, c.etcdRSS = c.serverCPU+cpu, cpu, float64(statusOf(p).VmHWM)
		case p.Comm == string(assets.APIServer):
			c.serverCPU, c.apiServerRSS = c.serverCPU+cpu, float64(statusOf(p).VmHWM)
		}
	}
	return c
}

// notePeak keeps the hub's peak RSS. Call it before the kernel's record of that is reset or lost.
func (h *hub) notePeak() {
	_, rss := h.usageOf(h.program)
	h.peakRSS = max(h.peakRSS, rss)
}

// settle waits, for ten seconds at most, until the hub uses less than a tenth of a core, and what its pings need.
func (h *hub) settle() {
	const window = 300 * time.Millisecond
	limit := window/10 + window*time.Duration(h.clusters)/50_000
	for range 10 * time.Second / window {
		before, _ := h.usage()
		time.Sleep(window)
		if after, _ := h.usage(); after-before < limit {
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

// statusOf is zero for a process that has just ended.
func statusOf(stat procfs.ProcStat) (status procfs.ProcStatus) {
	if p, err := procfs.NewProc(stat.PID); err == nil {
		status, _ = p.NewStatus()
	}
	return status
}

// usage returns the CPU time of all replicas, and the leader's peak RSS.
func (h *hub) usage() (cpu time.Duration, peakRSS float64) {
	cpu, peakRSS = h.usageOf(h.program)
	for _, follower := range h.followers {
		more, _ := h.usageOf(follower)
		cpu += more
	}
	return cpu, peakRSS
}

func (h *hub) usageOf(program *process.Process) (cpu time.Duration, peakRSS float64) {
	for _, stat := range h.family(program.PID()) {
		cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		status := statusOf(stat)
		if peakRSS += float64(status.VmHWM); stat.PID != program.PID() {
			peakRSS -= float64(status.RssFile) // a worker shares the program's pages with the hub
		}
	}
	return cpu, peakRSS
}

func (h *hub) etcdGauge(name string) float64 {
	return h.metric(http.DefaultClient, h.etcd, name)[0].GetGauge().GetValue()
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
