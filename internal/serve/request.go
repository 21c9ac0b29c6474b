package serve

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// request is the body of /predict and /embed.
type request struct {
	IDs  []id                            `json:"ids"`
	Rows map[string][]stdjson.RawMessage `json:"rows"`
	Top  *int                            `json:"top"`
}

// id is text, or a whole number that stands for its digits.
type id string

func (i *id) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	value, err := from.ReadValue()
	switch {
	case err != nil:
	case value.Kind() == '"':
		var text []byte
		text, err = jsontext.AppendUnquote(nil, value)
		*i = id(text)
	case value.Kind() == '0' && !bytes.ContainsAny(value, ".eE"):
		*i = id(value)
	default:
		err = errors.New("an id is text or a whole number")
	}
	return err
}

func (r request) ids() []string {
	ids := make([]string, len(r.IDs))
	for i := range ids {
		ids[i] = string(r.IDs[i])
	}
	return ids
}

// nodes counts the ids and the rows.
func (r request) nodes() int { return len(r.IDs) + r.rowCount() }

func (r request) rowCount() (count int) {
	for _, rows := range r.Rows {
		count += len(rows)
	}
	return count
}

const (
	form = `send {"ids": ["a", "b"]} or {"rows": {"TABLE": [{"COLUMN": VALUE}]}}`
	// maxTop keeps the size of an answer in proportion to that of its request.
	maxTop = 100
)

// maxDiscarded is how much of a refused body is read and dropped. Many clients read the answer only once
// they have sent everything, and would otherwise see a broken connection.
const maxDiscarded = 256 << 20

func discardBody(r *http.Request) {
	if r.ContentLength <= maxDiscarded && r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded) // the refusal stands whatever happens
	}
}

func (h *handler) read(r *http.Request) (asked request, err error) {
	var body []byte
	if r.ContentLength <= h.MaxBytes {
		body, err = io.ReadAll(io.LimitReader(r.Body, h.MaxBytes+1))
	}
	if max(r.ContentLength, int64(len(body))) > h.MaxBytes {
		return asked, refuse(http.StatusRequestEntityTooLarge, "the request is larger than %s (--max_request_size); send it in parts", humanize.IBytes(uint64(h.MaxBytes)))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return asked, refuse(http.StatusRequestTimeout, "the request did not arrive within %v (--timeout)", h.Timeout)
	}
	if err != nil {
		return asked, refuse(http.StatusBadRequest, "the request was cut short: %w", err)
	}
	err = json.Unmarshal(body, &asked, json.RejectUnknownMembers(true))
	syntax, isMalformed := errors.AsType[*jsontext.SyntacticError](err)
	misfit, isMisfit := errors.AsType[*json.SemanticError](err)
	switch {
	case isMalformed:
		return asked, refuse(http.StatusBadRequest, "the request is not valid JSON at byte %d, in %.200q: %w", syntax.ByteOffset, syntax.JSONPointer, syntax.Err)
	case isMisfit:
		return asked, refuse(http.StatusBadRequest, "the request has an unknown key or a wrong type at %.200q; %s", misfit.JSONPointer, form)
	case err != nil || asked.IDs == nil && asked.Rows == nil:
		return asked, refuse(http.StatusBadRequest, "the request has neither ids nor rows; %s", form)
	case asked.Top != nil && (*asked.Top < 1 || *asked.Top > maxTop):
		return asked, refuse(http.StatusBadRequest, "top is %d; it must be from 1 to %d", *asked.Top, maxTop)
	case asked.nodes() > h.MaxNodes:
		return asked, refuse(http.StatusRequestEntityTooLarge, "the request has %d ids and rows, and the limit is %d (--max_request_nodes); send it in parts", asked.nodes(), h.MaxNodes)
	}
	for table, rows := range asked.Rows {
		if at := slices.IndexFunc(rows, func(row stdjson.RawMessage) bool { return jsontext.Value(row).Kind() != '{' }); at >= 0 {
			return asked, refuse(http.StatusBadRequest, "the row at %.200q is not an object; %s", fmt.Sprintf("/rows/%s/%d", table, at), form)
		}
	}
	return asked, nil
}
