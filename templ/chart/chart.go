// Package chart draws SVG charts that need no script or inline style.
//
// Shapes are placed in percent and text is never scaled, so a chart fits any width.
// Its links are for the pointer only: the page gives the same figures in a table.
package chart

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

const maxLabels = 5

// Tick is a labelled place on an axis, from 0 at the left or bottom to 1.
type Tick struct {
	At    float64
	Label string
}

// Scale is a value axis that rises from Low in four equal steps.
type Scale struct {
	Low, Step float64
	Unit      string
}

const scaleSteps = 4

// CountScale starts at zero and reaches most in steps that are round whole numbers.
func CountScale(most int) Scale {
	for power := 1; ; power *= 10 {
		for _, step := range []int{power, 2 * power, 5 * power} {
			if scaleSteps*step >= most {
				return Scale{Step: float64(step)}
			}
		}
	}
}

// PercentScale ends at 100 and starts at the highest round number that is no more than least.
func PercentScale(least float64) Scale {
	for _, step := range []float64{5, 10, 20} {
		if low := 100 - scaleSteps*step; low <= least {
			return Scale{low, step, "%"}
		}
	}
	return Scale{0, 25, "%"}
}

// At returns where a value lies on the axis.
func (s Scale) At(value float64) float64 { return (value - s.Low) / (scaleSteps * s.Step) }

// Ticks returns the ends of the axis and the steps between.
func (s Scale) Ticks() []Tick {
	ticks := make([]Tick, scaleSteps+1)
	for i := range ticks {
		value := s.Low + float64(i)*s.Step
		label := strconv.FormatFloat(value, 'f', -1, 64)
		if value > 0 && s.Step >= 1000 {
			label = strconv.FormatFloat(value/1000, 'f', -1, 64) + "k"
		}
		ticks[i] = Tick{s.At(value), label + s.Unit}
	}
	return ticks
}

// Point is one of the evenly spaced values of a Line.
type Point struct {
	Value float64
	// Beyond is how much higher the value may be. It is drawn as a band above the line.
	Beyond float64
	// Missing leaves a gap in the line.
	Missing bool
	// Label names it on the axis. Title and Detail are the two lines that show on hover.
	Label, Title, Detail string
	// Path is the page behind it.
	Path string
}

// Series is what a Line draws.
type Series struct {
	Scale  Scale
	Points []Point
}

// middle returns where a point lies across the chart: in the middle of its share of the width.
func (s Series) middle(i int) float64 { return (float64(i) + 0.5) / float64(len(s.Points)) }

// labels names the last point, and earlier ones at a regular distance.
func (s Series) labels() (ticks []Tick) {
	stride := (len(s.Points) + maxLabels - 1) / maxLabels
	for i := len(s.Points) - 1; i >= 0; i -= stride {
		ticks = append(ticks, Tick{s.middle(i), s.Points[i].Label})
	}
	return ticks
}

// paths returns the line and the area under it, in a box of 100 by 100.
func (s Series) paths() (line, area string) {
	var lines, areas strings.Builder
	for first := 0; first < len(s.Points); first++ {
		var run []string
		last := first
		for ; last < len(s.Points) && !s.Points[last].Missing; last++ {
			run = append(run, hundredths(s.middle(last))+" "+hundredths(1-s.Scale.At(s.Points[last].Value)))
		}
		if len(run) > 0 {
			// "h0" draws a lone point as a dot.
			through := strings.Join(run, " ")
			lines.WriteString("M" + through + "h0")
			areas.WriteString("M" + through + "V100H" + hundredths(s.middle(first)) + "Z")
		}
		first = last
	}
	return lines.String(), areas.String()
}

// band returns the outline of what lies between the line and how high it may be, or "" if nothing does.
func (s Series) band() string {
	if !slices.ContainsFunc(s.Points, func(point Point) bool { return point.Beyond > 0 }) {
		return ""
	}
	corners := make([]string, 2*len(s.Points))
	for i, point := range s.Points {
		across := hundredths(s.middle(i)) + " "
		corners[i] = across + hundredths(1-s.Scale.At(point.Value+point.Beyond))
		corners[len(corners)-1-i] = across + hundredths(1-s.Scale.At(point.Value))
	}
	return "M" + strings.Join(corners, " ") + "Z"
}

// Fill is how a part of a bar is painted. Each has its own texture as well as its own colour.
type Fill string

// The fills.
const (
	Solid   Fill = "solid"
	Dotted  Fill = "dotted"
	Hatched Fill = "hatched"
	Crossed Fill = "crossed"
	Ruled   Fill = "ruled"
	// Plain is for a bar that shows only an amount.
	Plain Fill = "plain"
)

// Part is a piece of a Bar, whose ends are from 0 to 1.
type Part struct {
	From, Until float64
	Fill        Fill
	// Title shows on hover, and Path is the page behind it.
	Title, Path string
}

// sliver is the least width of a Part, so that one host in thousands can still be seen.
const sliver = 0.008

func (p Part) width() float64 { return max(p.Until-p.From, sliver) }

func (p Part) left() float64 { return min(p.From, 1-p.width()) }

// Stack lays parts end to end over the whole width, in proportion to their amounts. It leaves out those with none.
func Stack(parts []Part, amounts []int) (stacked []Part) {
	total, shown := 0, 0
	for _, amount := range amounts {
		total, shown = total+amount, shown+min(amount, 1)
	}
	at := 0.0
	for i, part := range parts {
		if amounts[i] > 0 {
			part.From = at
			at += sliver + (1-sliver*float64(shown))*float64(amounts[i])/float64(total)
			part.Until = at
			stacked = append(stacked, part)
		}
	}
	return stacked
}

func hundredths(share float64) string {
	return strconv.FormatFloat(math.Round(share*10000)/100, 'f', -1, 64)
}

func percent(share float64) string { return hundredths(share) + "%" }

// anchor keeps a label at either end of an axis from sticking out.
func anchor(at float64) string {
	switch {
	case at < 0.04:
		return "start"
	case at > 0.96:
		return "end"
	}
	return "middle"
}
