package sample

import (
	"math/bits"

	"github.com/rgat/rgat/internal/base/reuse"
)

// groupedRows is what device.Request.Groups adds to the rows of one type: a node has a row in each group that reaches it.
type groupedRows struct {
	groups []int32
	// slots is an open-addressed table of the rows, each plus 1.
	slots []int32
}

func (s *growing) startGrouped(seeds, groups []int32) {
	for t := range s.groupedRows {
		s.groupedRows[t].groups = s.groupedRows[t].groups[:0]
	}
	s.nodes[s.Target].ids = append(s.nodes[s.Target].ids, seeds...)
	s.groupedRows[s.Target].groups = append(s.groupedRows[s.Target].groups, groups[:len(seeds)]...)
}

// relabelGrouped turns the drawn ids of one type into rows, in the groups of their destinations.
func (s *growing) relabelGrouped(t int) {
	nodes, rows := &s.nodes[t], &s.groupedRows[t]
	most := len(nodes.ids)
	for r, relation := range s.Schema.Relations {
		if relation.Src == t {
			most += len(s.draws[r].Sources)
		}
	}
	width := bits.Len(uint(2 * most))
	rows.slots = reuse.Resized(rows.slots, 1<<width)
	clear(rows.slots)
	find := func(group, id int32) *int32 {
		slot := (uint64(group)<<32 | uint64(id)) * 0x9E3779B97F4A7C15 >> (64 - width)
		for row := rows.slots[slot]; row != 0 && (nodes.ids[row-1] != id || rows.groups[row-1] != group); row = rows.slots[slot] {
			slot = (slot + 1) & (1<<width - 1)
		}
		return &rows.slots[slot]
	}
	for row := len(nodes.ids) - 1; row >= 0; row-- { // edges lead to the first of equal seeds
		*find(rows.groups[row], nodes.ids[row]) = int32(row + 1)
	}
	for r, relation := range s.Schema.Relations {
		for n, d := 0, &s.draws[r]; relation.Src == t && n < len(d.Nodes); n++ {
			for edge := d.Offsets[n]; edge < d.Offsets[n+1]; edge++ {
				row := find(d.groups[n], d.Sources[edge])
				if *row == 0 {
					nodes.ids, rows.groups = append(nodes.ids, d.Sources[edge]), append(rows.groups, d.groups[n])
					*row = int32(len(nodes.ids))
				}
				d.Sources[edge] = *row - 1
			}
		}
	}
	s.result.Nodes[t].Within = append(s.result.Nodes[t].Within, len(nodes.ids))
}
