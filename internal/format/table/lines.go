package table

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

const (
	// maxRowBytes keeps a file that is no table, or has a quote left open, from being read into memory.
	maxRowBytes = 16 << 20
	// chunkBytes is the text of one batch.
	chunkBytes = batchBytes / 4
)

func rowsPerBatch(cellsPerRow int) int { return max(1, chunkBytes/max(1, cellsPerRow)) }

// position is the start of a row in a file's decoded text.
type position struct{ offset, lines int }

// chunker cuts text into chunks of whole rows.
type chunker struct {
	syntax
	path string
	text io.Reader
	// rest has been read but not handed out, and lines have been handed out.
	rest  []byte
	lines int
	ended bool
	// mostLines, unless it is 0, bounds a chunk whose rows are much shorter than its header.
	mostLines int
}

// fill reads until the buffer has the size or the text ends.
func (c *chunker) fill(buffer []byte, size int) ([]byte, error) {
	for !c.ended && len(buffer) < size {
		buffer = slices.Grow(buffer, size-len(buffer))
		n, err := c.text.Read(buffer[len(buffer):size])
		buffer, c.ended = buffer[:len(buffer)+n], err == io.EOF
		if err != nil && !c.ended {
			return nil, unreadable(c.path, err)
		}
	}
	return buffer, nil
}

// next returns a chunk in the buffer's memory. It is empty at the end of the text.
func (c *chunker) next(buffer []byte) (chunk []byte, err error) {
	chunk = append(buffer[:0], c.rest...)
	for size := chunkBytes; ; size *= 2 {
		if chunk, err = c.fill(chunk, size); err != nil {
			return nil, err
		}
		if c.returnEndsLine {
			returnsToNewlines(chunk)
		}
		length := len(chunk)
		if !c.ended {
			length = c.wholeRows(chunk)
		}
		if length == 0 && !c.ended {
			if size >= maxRowBytes {
				return nil, rowTooLong(c.path, c.lines+1)
			}
			continue
		}
		lines := bytes.Count(chunk[:length], newline)
		for c.mostLines > 0 && lines > c.mostLines {
			shorter := c.wholeRows(chunk[:length/2])
			if shorter == 0 {
				break
			}
			length, lines = shorter, bytes.Count(chunk[:shorter], newline)
		}
		c.rest, c.lines = append(c.rest[:0], chunk[length:]...), c.lines+lines
		return chunk[:length], nil
	}
}

func rowTooLong(path string, line int) error {
	return fmt.Errorf("%s, line %d: the row has more than %d bytes; is a quote left open, or is this no table?", path, line, maxRowBytes)
}

// returnsToNewlines replaces each CR that is followed by anything but LF.
func returnsToNewlines(text []byte) {
	for {
		at := bytes.IndexByte(text, '\r')
		if at < 0 || at == len(text)-1 {
			return
		}
		if text[at+1] != '\n' {
			text[at] = '\n'
		}
		text = text[at+1:]
	}
}

// splitText sends the rows from a position on, in chunks. decode finds a chunk in the slot's text.
func splitText(s *scan, f file, form syntax, from position, cellsPerRow int, decode func(*slot) error) error {
	return f.withText(func(text io.Reader) error {
		if _, err := io.CopyN(io.Discard, text, int64(from.offset)); err != nil {
			return unreadable(f.path, err)
		}
		c := chunker{syntax: form, path: f.path, text: text, lines: from.lines, mostLines: rowsPerBatch(cellsPerRow)}
		for !c.ended || len(c.rest) > 0 {
			t, err := s.take()
			if err != nil {
				return err
			}
			t.batch.firstLine = c.lines + 1
			if t.text, err = c.next(t.text); err != nil {
				return err
			}
			if err := s.send(t, decode); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkUTF8 names the line of the first byte that is not.
func checkUTF8(text []byte, path string, firstLine int) error {
	if utf8.Valid(text) {
		return nil
	}
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) {
			break
		}
		firstLine++
	}
	return notUTF8(path, firstLine)
}

func notUTF8(path string, line int) error {
	return fmt.Errorf("%s, line %d: the text is not UTF-8; save the file as \"CSV UTF-8\", or give --encoding with a name such as %s",
		path, line, encodingExamples)
}
