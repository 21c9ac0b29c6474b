package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	chartWidth, chartHeight = 400, 240
	// mostPoints bounds a line, and with it the page, however long the run.
	mostPoints = 400
	// mostMarked is the most points of a line that each get a dot.
	mostMarked = 45
)

// palette starts with colours that the colour-blind can tell apart.
var palette = []color.RGBA{
	{0x44, 0x77, 0xAA, 0xFF}, {0xEE, 0x77, 0x33, 0xFF}, {0x22, 0x88, 0x33, 0xFF}, {0xAA, 0x33, 0x77, 0xFF}, {0x33, 0xBB, 0xEE, 0xFF},
	{0x99, 0x99, 0x33, 0xFF}, {0x33, 0x22, 0x88, 0xFF}, {0xCC, 0x66, 0x77, 0xFF}, {0x44, 0xAA, 0x99, 0xFF}, {0x77, 0x77, 0x77, 0xFF},
}

func colourOf(i int) color.RGBA { return palette[i%len(palette)] }

func cssColour(i int) template.CSS {
	c := colourOf(i)
	return template.CSS(fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B))
}

// chart has a line for each run. It holds none of the user's text, which stays in the page's tables.
type chart struct {
	Title, Note string
	x, y        string
	lines       []plotter.XYs
	// levels and the diagonal are dashed.
	levels             []float64
	diagonal, fromZero bool
	style              style
}

// style is how a chart draws its points, and which ranges its axes have.
type style int

const (
	// series are lines of values that are not negative, from x = 0 on.
	series style = iota
	// shares are lines within 0 to 1 on both axes.
	shares
	// scatter has dots anywhere.
	scatter
)

// SVG draws the chart, or nothing if no run has a point.
func (c chart) SVG() (template.HTML, error) {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = c.x, c.y
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font.Variant, axis.Tick.Label.Font.Variant = "Sans", "Sans"
		axis.Label.TextStyle.Font.Size, axis.Tick.Label.Font.Size = 10, 9
		axis.Tick.Marker = plot.TickerFunc(roundTicks)
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 0xE0}
	p.Add(grid)

	for i, points := range c.lines {
		if len(points) == 0 {
			continue
		}
		line, dots, err := plotter.NewLinePoints(points)
		if err != nil {
			return "", err
		}
		line.Color, line.Width = colourOf(i), 1.2
		dots.Color, dots.Radius, dots.Shape = colourOf(i), 1.8, draw.CircleGlyph{}
		if c.style != scatter {
			p.Add(line)
		}
		if c.style == scatter || len(points) <= mostMarked && c.style == series || len(points) <= 10 {
			p.Add(dots)
		}
	}
	if math.IsInf(p.X.Min, 1) {
		return "", nil
	}
	dashed := func(f func(float64) float64) {
		line := plotter.NewFunction(f)
		line.Samples, line.Dashes = 2, []vg.Length{4, 3}
		p.Add(line)
	}
	for _, level := range c.levels {
		dashed(func(float64) float64 { return level })
		p.Y.Min, p.Y.Max = min(p.Y.Min, level), max(p.Y.Max, level)
	}
	if c.diagonal {
		dashed(func(x float64) float64 { return x })
	}
	c.setRanges(p)

	canvas := vgsvg.New(chartWidth, chartHeight)
	p.Draw(draw.New(canvas))
	var file bytes.Buffer
	_, err := canvas.WriteTo(&file)
	_, element, _ := bytes.Cut(file.Bytes(), []byte("<svg")) // a page takes no XML prologue
	return template.HTML("<svg" + string(element)), err
}

func (c chart) setRanges(p *plot.Plot) {
	if c.fromZero {
		p.Y.Min = 0
	}
	margin := max(0.05*(p.Y.Max-p.Y.Min), 0.01*p.Y.Max)
	switch c.style {
	case series:
		p.X.Min, p.Y.Min, p.Y.Max = 0, max(0, p.Y.Min-margin), p.Y.Max+margin
	case shares:
		p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 1, 0, 1
	case scatter:
		p.Y.Min, p.Y.Max = p.Y.Min-margin, p.Y.Max+margin
	}
}

// roundTicks labels the multiples of 1, 2 or 5 times a power of ten. The library's own choice is
// often three labels at odd values.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	const mostSteps = 7
	power := math.Pow(10, math.Floor(math.Log10((high-low)/mostSteps)))
	step := power
	for _, multiple := range []float64{2, 5, 10} {
		if (high-low)/step > mostSteps {
			step = multiple * power
		}
	}
	decimals := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	for i := range mostSteps + 1 {
		value := (math.Ceil(low/step) + float64(i)) * step
		label := strconv.FormatFloat(value, 'f', decimals, 64)
		if decimals == 0 {
			label = humanize.Commaf(math.Round(value))
		}
		if value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: label})
		}
	}
	return ticks
}
