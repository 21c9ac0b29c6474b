package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonVisitor gets each value that is no object or array, under its column's name. An empty array is an empty value.
type jsonVisitor func(name []byte, value jsontext.Value, inList bool) error

// jsonWalk flattens objects.
type jsonWalk struct {
	visit   jsonVisitor
	skip    func(name string) bool
	text    bytes.Buffer
	decoder jsontext.Decoder
	name    []byte
}

func (w *jsonWalk) walk(object []byte) error {
	const remedy = "write one whole object on each line (in pandas: orient=\"records\", lines=True)"
	w.text = *bytes.NewBuffer(object)
	w.decoder.Reset(&w.text)
	if w.name = w.name[:0]; w.decoder.PeekKind() != '{' {
		return fmt.Errorf("%.20q is not a JSON object; %s", object, remedy)
	}
	err := w.value(false)
	if err == nil && len(bytes.TrimSpace(object[w.decoder.InputOffset():])) > 0 {
		return fmt.Errorf("more text follows the JSON object; %s", remedy)
	}
	invalid, isInvalid := errors.AsType[*jsontext.SyntacticError](err)
	if !isInvalid {
		return err
	}
	switch rest := object[min(int(invalid.ByteOffset), len(object)):]; {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the JSON object does not end; the file is cut short, or else %s", remedy)
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		return errors.New("JSON has no NaN or Infinity; write null for a missing number")
	default:
		return fmt.Errorf("invalid JSON at %.20q: %w", rest, invalid.Err)
	}
}

func (w *jsonWalk) value(inList bool) error {
	kind := w.decoder.PeekKind()
	if kind != '{' && kind != '[' {
		value, err := w.decoder.ReadValue()
		if err != nil {
			return err
		}
		return w.visit(w.name, value, inList)
	}
	depth := w.decoder.StackDepth()
	if kind == '{' && depth > 0 && w.skip != nil && w.skip(string(w.name)) {
		if err := w.decoder.SkipValue(); err != nil {
			return err
		}
		return w.visit(w.name, jsontext.Value("null"), inList)
	}
	if depth == maxJSONDepth {
		return fmt.Errorf("the JSON is nested more than %d deep, which is the limit", maxJSONDepth)
	}
	_, err := w.decoder.ReadToken()
	if err == nil && kind == '[' && w.decoder.PeekKind() == ']' {
		err = w.visit(w.name, nil, true)
	}
	for outer := len(w.name); err == nil; w.name = w.name[:outer] {
		if next := w.decoder.PeekKind(); next == '}' || next == ']' {
			_, err = w.decoder.ReadToken()
			return err
		}
		if kind == '{' {
			err = w.appendKey(depth > 0)
		}
		if err == nil {
			err = w.value(inList || kind == '[')
		}
	}
	return err
}

func (w *jsonWalk) appendKey(nested bool) error {
	const longestName = 1024
	key, err := w.decoder.ReadValue()
	if err != nil {
		return err
	}
	if nested {
		w.name = append(w.name, '.')
	}
	start := len(w.name)
	w.name, _ = jsontext.AppendUnquote(w.name, key) // the decoder has checked it
	if w.name = append(w.name[:start], bytes.TrimSpace(w.name[start:])...); len(w.name) > longestName {
		return fmt.Errorf("the key %.40q has more than %d bytes, which is the limit", w.name, longestName)
	}
	return nil
}
