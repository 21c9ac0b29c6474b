package importer

import "github.com/rgat/rgat/internal/format/table"

// Graph describes a graph that is stored as matrices of numbers, as DGL and OGB store theirs. Its names are safe as folder names.
type Graph struct {
	Types     []SourceType
	Relations []SourceRelation
	// HasNamedData says that the user chose the keys of the node data, so that flags may pick others.
	HasNamedData bool
}

// SourceType is one kind of node, with its data by name.
type SourceType struct {
	Name  string
	Count int
	Data  map[string]Matrix
}

// SourceRelation is one kind of edge; Src and Dst index Graph.Types.
type SourceRelation struct {
	Name     string
	Src, Dst int
	Edges    Matrix
}

// Matrix is one table of numbers, in one file or several.
type Matrix struct {
	// Name says which table this is, in a message.
	Name      string
	AreEdges  bool
	Format    table.Format
	Delimiter string
	Files     []string
	// Rows is the number in all the files together. PerFile is nil unless there is a count for each.
	Rows    int
	PerFile []int
	// CountedIn names the file that gives Rows, and Origin, if it is set, the one from which Files were unpacked.
	CountedIn, Origin string
}
