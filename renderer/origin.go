package renderer

// Origin returns where the object at an index in build order is written, or else the kustomization or the chart's
// template that made it. The line is 0 if it is unknown.
func (b *Build) Origin(index int) (file string, line int) {
	place := b.set.Places[index]
	return place.File, place.Line
}
