package rundir

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"maps"

	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/train/settings"
)

const (
	notesKey, notesFormat, notesVersion = "rgat_notes", "rgat weights notes", 1
	// maxNotesBytes keeps a file's header within the 100 MB that safetensors allows, even with its quotes escaped.
	maxNotesBytes = 64 << 20
)

// Notes are what a file of weights says about itself, so that a copy of it means the same as the original.
type Notes struct {
	// Settings are those that a forward pass needs, and the regularisation that goes with the model.
	Settings settings.Values `json:"settings"`
	Data     *DataInfo       `json:"data"`
	// Encoders is Data.Encoders, deflated.
	Encoders []byte `json:"encoders,omitempty"`
}

func newNotes(s settings.Settings, data *DataInfo) *Notes {
	values := settings.ValuesOf(s.Data, s.Task, s.Architecture)
	maps.Copy(values, settings.ValuesOf(s.Optimizer).Only("auto", "dropout", "weight_decay", "l2_penalty"))
	for _, flag := range []string{"dataset_size", "synthetic", "dim", "precision"} { // the weights may be used with others
		delete(values, flag)
	}
	var packed bytes.Buffer
	if data.Encoders != nil {
		deflater, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid, and a buffer cannot fail
		_, _ = deflater.Write(data.Encoders)
		_ = deflater.Close()
	}
	return &Notes{Settings: values, Data: data, Encoders: packed.Bytes()}
}

// forFinalWeights leaves out whatever would make two files of equal weights differ. The benchmark's recipe on plain arrays gets no notes.
func (n *Notes) forFinalWeights() *Notes {
	if n.Settings["auto"] != "true" && !n.Data.KnowsClasses() && n.Data.Task == "" {
		return nil
	}
	notes, data := *n, *n.Data
	notes.Data, data.Digests = &data, nil
	return &notes
}

// addTo does nothing for nil, or for notes that a header cannot hold. The run's folder has them too.
func (n *Notes) addTo(metadata map[string]string) error {
	if n == nil {
		return nil
	}
	text, err := json.Marshal(manifest.Manifest[*Notes]{Format: notesFormat, Version: notesVersion, Details: n})
	if err == nil && len(text) <= maxNotesBytes {
		metadata[notesKey], metadata[checksumPrefix+notesKey] = string(text), checksum(text)
	}
	return err
}

func readNotes(metadata map[string]string) (*Notes, error) {
	text := []byte(metadata[notesKey])
	if len(text) == 0 {
		return nil, nil
	}
	if checksum(text) != metadata[checksumPrefix+notesKey] {
		return nil, fmt.Errorf("the file is damaged: its %s do not match their checksum", notesKey)
	}
	stored, err := manifest.Parse[Notes](text, notesFormat, notesVersion)
	if err != nil {
		return nil, fmt.Errorf("its %s %w", notesKey, err)
	}
	if stored.Details.Data == nil {
		return nil, fmt.Errorf("the file is damaged: its %s describe no data", notesKey)
	}
	if packed := stored.Details.Encoders; packed != nil {
		stored.Details.Data.Encoders, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxNotesBytes))
	}
	return &stored.Details, err
}

// Data describes what the weights at a path were trained on: by their own notes, or else by the run that they lie in. It may be nil.
func (c *Checkpoint) Data(path string) (info *DataInfo, err error) {
	var ofRun *DataInfo
	dir := OfWeights(path)
	if dir != "" {
		if ofRun, err = ReadData(dir); err != nil {
			return nil, err
		}
	}
	if info = ofRun; c.Notes != nil {
		info = c.Notes.Data
		info.Source, info.RunIsIncomplete = cmp.Or(dir, path), dir != "" && ofRun == nil
		if ofRun != nil && info.Digests == nil && info.IsSame(ofRun) {
			info.Digests = ofRun.Digests
		}
	}
	if info != nil && dir != "" {
		if config, _ := ReadConfig(dir); config != nil { // whoever needs its settings reports a damaged one
			info.Dataset = config.Values["dataset_size"]
		}
	}
	return info, nil
}
