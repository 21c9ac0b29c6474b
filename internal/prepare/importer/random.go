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

// random gives each node 1 or -1 for the first bits of the SHA-256 of "<type>\n<id>". Trained models rest on that rule.
func random(ctx context.Context, t NodeType) stage.Array {
	features := featureTable(t, dtype.Float32, randomWidth)
	ids := t.IDs
	features.Recipe = digest(Random, t.Count, sha256.Sum256(ids))
	features.Fill = func(file *npy.Writer, bar *progress.Bar) error {
		w, row := bufio.NewWriterSize(file, 1<<20), make([]float32, randomWidth)
		name, rest := []byte(t.Name+"\n"), ids
		for node := range t.Count {
			name = name[:len(t.Name)+1]
			if ids == nil {
				name = strconv.AppendInt(name, int64(node), 10)
			} else {
				var id []byte
				id, rest, _ = bytes.Cut(rest, []byte("\n"))
				name = append(name, id...)
			}
			bits := sha256.Sum256(name)
			for i := range row {
				row[i] = float32(bits[i/8]>>(i%8)&1)*2 - 1
			}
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
