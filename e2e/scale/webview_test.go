package scale

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"pennant.dev/pennant/internal/ops/sandbox/process"
	"pennant.dev/pennant/internal/testing/browser"
)

var (
	screenshots  = flag.String("screenshots", "", "a `folder` for pictures of the web view")
	openBrowsers = flag.Int("browsers", 20, "how many browsers have the web view open at once")
)

const webTrials = 5

// webView is pennant ui on a fleet.
type webView struct {
	*trial
	// link has the token, and origin is without it.
	link, origin string
	server       *process.Process
}

// web times the web view in a browser, while some clusters fail.
func (t *trial) web() {
	var w *webView
	t.t.Cleanup(func() { // This runs after the browsers have closed, which would take the server's end for an error.
		if w != nil {
			w.server.Kill()
		}
	})
	tab := browser.NewTab(t.t)
	tab.SetViewport(1440, 900)
	t.unsettled = true
	t.breakSome()

	started := time.Now()
	w = t.startWebView()
	tab.Go(w.link)
	tab.WaitText("#problems")
	w.report("From the command's start to the headline and the problems", []time.Duration{time.Since(started)}, time.Second)
	w.await("the whole map", func(context.Context) error {
		if !browser.Eval[bool](tab, `document.getElementById("map") !== null`) {
			return errors.New("the page has none")
		}
		return nil
	})
	w.results.add(&w.results.web, row{"From the command's start to the whole map", seconds(time.Since(started)), "", "", ""})
	if w.projecting() {
		tab.Go(w.origin + "/projections/fleet/deployments")
		tab.WaitText("#objects td")
	}

	w.timePages(tab)
	w.timeFilters(tab)
	w.timeChanges(tab, 1)
	before := w.watches()
	for range *openBrowsers - 1 {
		other := browser.NewTab(t.t)
		other.Go(w.link + "&group=region")
		other.WaitText(".pulse")
		other.Wait(`document.documentElement.hasAttribute("data-connected")`)
	}
	added := w.watches() - before
	w.results.add(&w.results.web, row{fmt.Sprint("Watches that ", *openBrowsers, " browsers add"), "", fmt.Sprint(added), "0", verdict(added <= 0)})
	w.timeChanges(tab, *openBrowsers)
	_, peak := w.usageOf(w.server)
	w.results.add(&w.results.web, row{"The server's peak memory", "", size(peak), "", ""})
}

// report judges the median.
func (w *webView) report(what string, times []time.Duration, target time.Duration) {
	slices.Sort(times)
	median := times[len(times)/2]
	w.results.add(&w.results.web, row{what, seconds(median), seconds(times[len(times)-1]), seconds(target), verdict(median <= target)})
}

func shoot(tab *browser.Tab, name string) {
	if *screenshots != "" {
		tab.Screenshot(filepath.Join(*screenshots, name+".png"))
	}
}

func (t *trial) startWebView() *webView {
	const name = "pennant-ui"
	log := filepath.Join(t.dir, "logs", name+".log")
	check(t.t, os.RemoveAll(log)) // A kept fleet has an earlier URL in it.
	server, err := t.group.Start(name, t.pennant("ui", "--no-open"))
	check(t.t, err)
	w := &webView{trial: t, server: server}
	t.await("the web view's URL", func(context.Context) error {
		output, err := os.ReadFile(log)
		for line := range strings.Lines(string(output)) {
			if strings.HasPrefix(line, "http://") && strings.HasSuffix(line, "\n") {
				w.link = strings.TrimSpace(line)
				w.origin, _, _ = strings.Cut(w.link, "/?")
				return nil
			}
		}
		return errors.Join(err, errors.New("it is not printed yet"))
	})
	return w
}

// breakSome makes a fortieth of the clusters fail, in three ways.
func (f *fleet) breakSome() {
	for i, a := range f.agents {
		switch {
		case i%60 == 3:
			a.fail(appName(f.placements/3), "Deployment shop/checkout: CrashLoopBackOff: exit 1 in container api")
		case i%130 == 7:
			a.fail(appName(f.placements*2/3), "Deployment search/indexer: ImagePullBackOff: registry.example.com/indexer:2.4.1")
		case i == 42:
			a.fail(appName(f.placements-1), "Job billing/migrate: BackoffLimitExceeded")
		}
	}
	f.settle()
}

// timePages times each screen from the start of its navigation until it is drawn and its script has run.
func (w *webView) timePages(tab *browser.Tab) {
	type load struct{ Milliseconds, Bytes float64 }
	var largest float64
	for _, page := range []struct{ name, path string }{
		{"fleet", "/"}, {"fleet-grouped", "/?group=region"}, {"fleet-singly", "/?like=" + clusterName(0)}, {"placements", "/placements"},
		{"placement", "/placements/fleet/" + appName(w.placements/3)}, {"cluster", "/clusters/" + clusterName(3)}, {"projection", "/projections/fleet/deployments"},
	} {
		if page.name == "projection" && !w.projecting() {
			continue
		}
		var times []time.Duration
		for range webTrials {
			tab.Go(w.origin + page.path)
			tab.Wait(`performance.getEntriesByName("first-contentful-paint").length`)
			seen := browser.Eval[load](tab, `({
				Milliseconds: Math.max(performance.getEntriesByName("first-contentful-paint")[0].startTime, performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd),
				Bytes: performance.getEntries().reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)})`)
			times, largest = append(times, time.Duration(seen.Milliseconds*float64(time.Millisecond))), max(largest, seen.Bytes)
		}
		w.report("Opening the screen "+page.name, times, time.Second)
		shoot(tab, "scale-"+page.name)
	}
	w.results.add(&w.results.web, row{"The largest page, with its style and script, uncompressed", "", fmt.Sprintf("%.0f KB", largest/1000), "300 KB", verdict(largest <= 300_000)})
	tab.SetColorScheme("dark")
	tab.Go(w.origin + "/?group=region")
	shoot(tab, "scale-dark")
	tab.SetViewport(390, 800)
	shoot(tab, "scale-phone")
	tab.SetViewport(1440, 900)
	tab.SetColorScheme("light")
}

// timeFilters times, in the page, from an edit of the search box until the answer has been laid out.
func (w *webView) timeFilters(tab *browser.Tab) {
	for _, page := range []struct {
		path     string
		searches []string
	}{
		{"/?group=region", []string{"crashloop", "region=region-3", "edge-00", "app-01", "e", ""}},
		{"/projections/fleet/deployments", []string{"edge-004", "region=region-3", "nothing", ""}},
	} {
		if strings.HasPrefix(page.path, "/projections") && !w.projecting() {
			continue
		}
		tab.Go(w.origin + page.path)
		tab.Wait(`document.documentElement.hasAttribute("data-connected")`)
		var times []time.Duration
		for _, search := range slices.Repeat(page.searches, 3) {
			took := browser.Eval[float64](tab, fmt.Sprintf(`new Promise((resolve) => {
				const box = document.getElementById("search"), start = performance.now();
				new MutationObserver((_, observer) => {
					observer.disconnect();
					document.body.getBoundingClientRect();
					resolve(performance.now() - start);
				}).observe(box, {attributeFilter: ["value"]});
				box.value = %q;
				box.dispatchEvent(new Event("input", {bubbles: true}));
			})`, search))
			times = append(times, time.Duration(took*float64(time.Millisecond)))
		}
		address, err := url.Parse(page.path)
		check(w.t, err)
		w.report("A search on "+address.Path, times, 100*time.Millisecond)
	}
}

// timeChanges times from an agent's report of a failure until the fleet's screen names it.
func (w *webView) timeChanges(tab *browser.Tab, browsers int) {
	tab.Go(w.origin + "/?group=region")
	var times []time.Duration
	for trial := range webTrials {
		message := fmt.Sprint("Deployment shop/cart: CrashLoopBackOff: exit ", 10*browsers+trial)
		start := time.Now()
		w.agents[1].fail(appName(0), message)
		tab.WaitText("#problems", message)
		times = append(times, time.Since(start))
	}
	w.report(fmt.Sprint("From an agent's report to the screen; open browsers: ", browsers), times, time.Second)
}

// watches returns how many the hub's API server serves.
func (h *hub) watches() (total int) {
	admin, err := rest.HTTPClientFor(h.config)
	check(h.t, err)
	for _, series := range h.metric(admin, h.config.Host, "apiserver_longrunning_requests") {
		total += int(series.GetGauge().GetValue())
	}
	return total
}
