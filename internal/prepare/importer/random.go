package importer

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"strconv"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/stage"
)

const randomWidth = 128

// RandomRow gives a node 1 or -1 for the first bits of the SHA-256 of "<type>\n<id>". Trained models rest on that rule.
func RandomRow(row []float32, typeName string, id []byte) {
	var room [128]byte
	bits := sha256.Sum256(append(append(append(room[:0], typeName...), '\n'), id...))
	for i := range row[:min(len(row), 8*len(bits))] {
		row[i] = float32(bits[i/8]>>(i%8)&1)*2 - 1
	}
}

func random(ctx context.Context, t NodeType) stage.Array {
	features := featureTable(t, dtype.Float32, randomWidth)
	ids := t.IDs
	features.Recipe = digest(Random, t.Count, sha256.Sum256(ids))
	features.Fill = func(file *npy.Writer, bar *progress.Bar) error {
		w, row := bufio.NewWriterSize(file, 1<<20), make([]float32, randomWidth)
		var id []byte
		rest := ids
		for node := range t.Count {
			if ids == nil {
				id = strconv.AppendInt(id[:0], int64(node), 10)
			} else {
				id, rest, _ = bytes.Cut(rest, []byte("\n"))
			}
			RandomRow(row, t.Name, id)
			n, err := w.Write(hostmem.As[byte](row))
			bar.Add(int64(n))
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				return err
			}
		}
		return w.Flush()
	}
	return features
}
