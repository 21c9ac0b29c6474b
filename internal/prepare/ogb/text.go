package ogb

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/rgat/rgat/internal/prepare/importer"
)

const tripletSeparator = "___"

func (r *reader) textOneType(context.Context) error {
	r.nodeCounts = r.raw("num-node-list.csv.gz")
	nodes, err := readCount(r.nodeCounts)
	if err != nil {
		return err
	}
	if err := r.addType(onlyType, nodes); err != nil {
		return err
	}
	r.addData(r.graph.Types[0], importer.DefaultNames.Features, r.raw("node-feat.csv.gz"))
	r.addData(r.graph.Types[0], importer.DefaultNames.Labels, r.raw("node-label.csv.gz"))
	return r.addTextRelation([]string{onlyType, onlyRelation, onlyType}, "")
}

func (r *reader) textManyTypes(context.Context) error {
	path := r.raw("num-node-dict.csv.gz")
	r.nodeCounts = path
	rows, err := readList(path)
	if err != nil {
		return err
	}
	if len(rows) != 2 {
		return notOneGraph(path, max(len(rows)-1, 0))
	}
	for i, name := range rows[0] {
		nodes, err := parseCount(path, rows[1][i])
		if err == nil {
			err = r.addType(name, nodes)
		}
		if err != nil {
			return err
		}
		r.addData(r.graph.Types[i], importer.DefaultNames.Features, r.raw("node-feat", name, "node-feat.csv.gz"))
		r.addData(r.graph.Types[i], importer.DefaultNames.Labels, r.raw("node-label", name, "node-label.csv.gz"))
	}
	r.raw("nodetype-has-label.csv.gz") // which says no more than the folders do
	triplets, err := readList(r.raw("triplet-type-list.csv.gz"))
	if err != nil {
		return err
	}
	for _, names := range triplets {
		if err := r.addTextRelation(names, "relations/"+strings.Join(names, tripletSeparator)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addTextRelation(names []string, folder string) error {
	if err := r.checkTriplet(names); err != nil {
		return err
	}
	counts := r.raw(folder, "num-edge-list.csv.gz")
	edges, err := readCount(counts)
	r.addRelation(names, r.raw(folder, "edge.csv.gz"), edges, counts)
	return err
}

// readCount reads a list that has a count for each graph.
func readCount(path string) (int64, error) {
	rows, err := readList(path)
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 {
		return 0, notOneGraph(path, len(rows))
	}
	return parseCount(path, rows[0][0])
}

func parseCount(path, text string) (int64, error) {
	count, err := strconv.ParseUint(text, 10, countBits)
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is no count", path, text)
	}
	return int64(count), nil
}

// readList reads one of the small files that name and count things. Its rows are equally long.
func readList(path string) (rows [][]string, err error) {
	const maxBytes = 1 << 20
	err = withUnpacked(path, func(text io.Reader) (err error) {
		limited := &io.LimitedReader{R: text, N: maxBytes}
		rows, err = csv.NewReader(limited).ReadAll()
		if limited.N == 0 {
			return fmt.Errorf("%s is over 1 MiB, so it does not describe the one graph of an ogbn- data set", path)
		}
		if err != nil {
			return damaged(path, err)
		}
		return nil
	})
	return rows, err
}

func withUnpacked(path string, use func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return damaged(path, err)
	}
	return use(unpacked)
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is cut short or damaged (%w); download it again", path, cause)
}
