package ogb

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/importer"
)

// countBits keeps the bytes of any count of edges from overflowing.
const countBits = 48

func (r *reader) binaryOneType(ctx context.Context) error {
	data, err := r.unpack(ctx, "data.npz", "num_nodes_list", "edge_index", "node_feat")
	if err != nil {
		return err
	}
	if data["num_nodes_list"] == "" || data["edge_index"] == "" {
		return fmt.Errorf("%s lacks num_nodes_list or edge_index", r.raw("data.npz"))
	}
	if err := r.addBinaryType(onlyType, data["num_nodes_list"], "data.npz"); err != nil {
		return err
	}
	labels, err := r.unpack(ctx, "node-label.npz", "node_label")
	if err != nil {
		return err
	}
	r.addData(r.graph.Types[0], importer.DefaultNames.Features, data["node_feat"])
	r.addData(r.graph.Types[0], importer.DefaultNames.Labels, labels["node_label"])
	return r.addBinaryRelation([]string{onlyType, onlyRelation, onlyType}, data["edge_index"])
}

func (r *reader) binaryManyTypes(ctx context.Context) (err error) {
	var counts, edges, features, labels map[string]string
	for _, archive := range []struct {
		name  string
		files *map[string]string
	}{{"num_nodes_dict.npz", &counts}, {"node-label.npz", &labels}, {"edge_index_dict.npz", &edges}, {"node_feat_dict.npz", &features}} {
		if *archive.files, err = r.unpack(ctx, archive.name); err != nil {
			return err
		}
	}
	r.raw("num_edges_dict.npz") // the arrays' shapes say the same
	if counts == nil {
		return fmt.Errorf("%s is missing; download it again", r.raw("num_nodes_dict.npz"))
	}
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if err := r.addBinaryType(name, counts[name], "num_nodes_dict.npz"); err != nil {
			return err
		}
		r.addData(r.graph.Types[i], importer.DefaultNames.Features, features[name])
		r.addData(r.graph.Types[i], importer.DefaultNames.Labels, labels[name])
	}
	for _, triplet := range slices.Sorted(maps.Keys(edges)) {
		if err := r.addBinaryRelation(strings.Split(triplet, tripletSeparator), edges[triplet]); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addBinaryType(name, path, archive string) error {
	counts, err := npy.Open(path)
	if err != nil {
		return err
	}
	defer counts.Close()
	if len(counts.Shape) != 1 || counts.Len() != 1 || counts.Int64(0) < 0 {
		return notOneGraph(r.raw(archive), counts.Len())
	}
	r.nodeCounts = r.origins[path]
	return r.addType(name, counts.Int64(0))
}

func (r *reader) addBinaryRelation(names []string, path string) error {
	if err := r.checkTriplet(names); err != nil {
		return err
	}
	edges, err := npy.Open(path)
	if err != nil {
		return err
	}
	defer edges.Close()
	if len(edges.Shape) != 2 || edges.Shape[0] != 2 {
		return fmt.Errorf("%s: the edges of %s have the shape %v, and not [2, edges]", r.folder, strings.Join(names, " "), edges.Shape)
	}
	origin := r.origins[path]
	if edges.Shape[1] == 2 { // the importer would take a square for an edge in each row
		pairs := make([]int64, 4)
		edges.Column(0).ReadInt64(pairs[:2], 0)
		edges.Column(1).ReadInt64(pairs[2:], 0)
		path = r.newScratchFile("pairs")
		r.origins[path] = origin
		err = npy.Save(path, dtype.Int64, pairs, 2, 2)
	}
	r.addRelation(names, path, int64(edges.Shape[1]), origin)
	return err
}

// unpack returns the files of an archive's arrays by name: the wanted ones, or else all. A missing archive has none.
// They are unpacked to disk because an array of edges has all sources before all destinations.
func (r *reader) unpack(ctx context.Context, name string, wanted ...string) (map[string]string, error) {
	path := r.raw(name)
	archive, err := zip.OpenReader(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, damaged(path, err)
	}
	defer archive.Close()
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	files := map[string]string{}
	for _, member := range archive.File {
		key := strings.TrimSuffix(member.Name, ".npy")
		if wanted != nil && !slices.Contains(wanted, key) {
			if key != "num_edges_list" {
				r.unread = append(r.unread, name+": "+key)
			}
			continue
		}
		if err := r.job.Stage.RequireSpace(int64(min(member.UncompressedSize64, math.MaxInt64))); err != nil {
			return nil, err
		}
		files[key] = r.newScratchFile(fmt.Sprintf("%s-%.60s", name, filepath.Base(key)))
		r.origins[files[key]] = fmt.Sprintf("%s (%.60s)", path, key)
		if err := unpackMember(ctx, member, files[key]); err != nil {
			return nil, fmt.Errorf("unpacking %s: %w", path, err)
		}
	}
	return files, nil
}

func unpackMember(ctx context.Context, member *zip.File, path string) error {
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(file, content, 64<<20)
	}
	if errors.Is(err, io.EOF) {
		return file.Close()
	}
	return errors.Join(err, context.Cause(ctx))
}
