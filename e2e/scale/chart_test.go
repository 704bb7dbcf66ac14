package scale

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	panelWidth, chartHeight = 300, 300
	// The plot's edges within a panel.
	plotLeft, plotRight, plotTop, plotBottom = 48, 272, 72, 252
)

var lineColours = []string{"#1f6fb2", "#d1600a", "#2a8a4a", "#8a4fb0"}

type panel struct {
	title string
	value func(result) float64
	// floor is drawn too, if there is one.
	floor func(result) float64
}

var panels = []panel{
	{"Push to all Ready, s", func(r result) float64 { return r.wall.Seconds() }, func(r result) float64 { return 2 * r.floor.Seconds() }},
	{"Hub CPU, s", func(r result) float64 { return r.cpu.Seconds() }, nil},
	{"Hub's peak RSS, MiB", func(r result) float64 { return r.rss / mebibyte }, nil},
}

// chart draws the cost of a change to one Placement against the fleet's size, up to 1,000, with a line for each number of Placements.
func (r *results) chart() []byte {
	var lines [][]result
	for _, run := range r.runs {
		if run.scenario != change || run.clusters > smallFleet {
			continue
		}
		if i := slices.IndexFunc(lines, func(line []result) bool { return line[0].placements == run.placements }); i >= 0 {
			lines[i] = append(lines[i], run)
		} else {
			lines = append(lines, []result{run})
		}
	}
	if len(lines) > 1 {
		lines = slices.DeleteFunc(lines, func(line []result) bool { return len(line) < 2 })
	}
	var svg canvas
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12">`+"\n",
		len(panels)*panelWidth, chartHeight)
	fmt.Fprintf(&svg, `<rect width="%d" height="%d" fill="#fff"/>`+"\n", len(panels)*panelWidth, chartHeight)
	svg.text(12, 24, "start", "bold", "The cost of a change to one Placement")
	for i, line := range lines {
		svg.legend(float64(340+130*i), colourOf(i), false, fmt.Sprint("Placements: ", line[0].placements))
	}
	if len(lines) > 0 {
		svg.legend(float64(340+130*len(lines)), floorColour, true, "Two bare writes for each cluster")
		for i, p := range panels {
			svg.panel(float64(i*panelWidth), p, lines)
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

const floorColour = "#666"

func colourOf(line int) string { return lineColours[line%len(lineColours)] }

type canvas struct{ bytes.Buffer }

type point struct{ x, y float64 }

func (c *canvas) panel(left float64, p panel, lines [][]result) {
	var highest, widest float64
	for _, run := range slices.Concat(lines...) {
		if highest, widest = max(highest, p.value(run)), max(widest, float64(run.clusters)); p.floor != nil {
			highest = max(highest, p.floor(run))
		}
	}
	step := tickStep(highest)
	ticks := math.Ceil(highest / step)
	at := func(clusters int, value float64) point {
		return point{left + plotLeft + float64(clusters)/widest*(plotRight-plotLeft), plotBottom - value/(ticks*step)*(plotBottom-plotTop)}
	}
	c.text(left+plotLeft, plotTop-14, "start", "bold", p.title)
	c.text(left+(plotLeft+plotRight)/2, plotBottom+36, "middle", "normal", "Clusters")
	for tick := 0.0; tick <= ticks; tick++ {
		from := at(0, tick*step)
		c.line("#ddd", false, from, point{left + plotRight, from.y})
		c.text(from.x-6, from.y+4, "end", "normal", fmt.Sprintf("%.4g", tick*step))
	}
	for _, run := range lines[0] {
		c.text(at(run.clusters, 0).x, plotBottom+18, "middle", "normal", count(run.clusters))
	}
	draw := func(line []result, value func(result) float64, colour string, dashed bool) {
		var points []point
		for _, run := range line {
			dot := at(run.clusters, value(run))
			points = append(points, dot)
			fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`+"\n", dot.x, dot.y, colour)
		}
		c.line(colour, dashed, points...)
	}
	if p.floor != nil {
		draw(lines[0], p.floor, floorColour, true)
	}
	for i, line := range lines {
		draw(line, p.value, colourOf(i), false)
	}
}

// tickStep is 1, 2 or 5 times a power of ten, for at most five steps.
func tickStep(highest float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(highest, 0.01)/5)))
	for _, factor := range []float64{1, 2, 5} {
		if highest <= 5*factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func (c *canvas) legend(x float64, colour string, dashed bool, label string) {
	c.line(colour, dashed, point{x, 20}, point{x + 22, 20})
	c.text(x+28, 24, "start", "normal", label)
}

func (c *canvas) line(colour string, dashed bool, points ...point) {
	var path []string
	for _, p := range points {
		path = append(path, fmt.Sprintf("%.1f,%.1f", p.x, p.y))
	}
	dashes := map[bool]string{true: ` stroke-dasharray="5 3"`}[dashed]
	fmt.Fprintf(c, `<polyline points="%s" fill="none" stroke="%s" stroke-width="1.5"%s/>`+"\n", strings.Join(path, " "), colour, dashes)
}

func (c *canvas) text(x, y float64, anchor, weight, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" font-weight="%s" fill="#222">%s</text>`+"\n", x, y, anchor, weight, text)
}
