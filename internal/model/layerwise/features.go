package layerwise

import "github.com/rgat/rgat/internal/device"

// features are the first layer's input.
type features struct {
	*workspace
	// inPlace says, by type, that the device reads the table where it is.
	inPlace []bool
	// The arguments of Gather have a place for every type. Between calls no type has any nodes.
	nodes  []device.Nodes
	rows   []device.Matrix
	places []device.Ints
}

func (w *workspace) newFeatures() (*features, error) {
	types := w.Model.Schema.Types
	f := &features{workspace: w, nodes: make([]device.Nodes, len(types)), rows: make([]device.Matrix, len(types)), places: make([]device.Ints, len(types))}
	for nodeType, t := range types {
		f.nodes[nodeType].IDs = w.upload(make([]int32, min(1, t.Count)))
	}
	err := f.gather()
	clear(f.nodes)
	for _, rows := range f.rows {
		f.inPlace = append(f.inPlace, rows.Pick != nil)
	}
	return f, err
}

func (f *features) take(wanted []typeRows) error {
	isCopied := func(some typeRows) bool { return !f.inPlace[some.nodeType] && len(some.ids) > 0 }
	for _, some := range wanted {
		ids := some.ids
		if isCopied(some) {
			ids, f.places[some.nodeType] = f.distinct(ids)
		}
		f.nodes[some.nodeType].IDs = f.upload(ids)
	}
	if err := f.gather(); err != nil {
		return err
	}
	for i, some := range wanted {
		wanted[i].rows, f.nodes[some.nodeType] = f.rows[some.nodeType], device.Nodes{}
		if isCopied(some) {
			wanted[i].rows = wanted[i].rows.Take(f.places[some.nodeType])
		}
	}
	return nil
}

func (f *features) gather() error {
	if err := f.Queue.Sync(); err != nil { // a gatherer may read the lists on the host
		return err
	}
	return f.Gather(f.rows, f.nodes, f.arena)
}
