package schema

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// These are Neo4j's, Neptune's and APOC's.
	databaseEnds = [2]*regexp.Regexp{
		regexp.MustCompile(`(:start_id ?(\(.*\))?|^~from|^_start)$`),
		regexp.MustCompile(`(:end_id ?(\(.*\))?|^~to|^_end)$`),
	}
	roles = [2][]string{{"src", "source", "from"}, {"dst", "dest", "destination", "target", "to"}}
)

func matching(keys []string, columns []int, test func(key string) bool) []int {
	found := slices.DeleteFunc(slices.Clone(columns), func(at int) bool { return !test(keys[at]) })
	if len(found) == 0 {
		return nil
	}
	return found
}

// NamedEnds returns the places of an edge's source and destination, among the columns, if their names tell them.
func NamedEnds(keys []string, columns []int, types [2]string) (ends [2]int, named bool) {
	var byDatabase, byType, byRole [2][]int
	for end, typeName := range types {
		byDatabase[end] = matching(keys, columns, databaseEnds[end].MatchString)
		byType[end] = matching(keys, columns, func(name string) bool {
			bare := BareName(strings.TrimSuffix(name, ".1")) // pandas' mark on a second column of one name
			return bare == Key(typeName) || bare == BareName(Key(typeName)) && bare != ""
		})
		byRole[end] = matching(keys, columns, func(name string) bool { return slices.Contains(roles[end], BareName(name)) })
	}
	if len(byRole[0]) > 1 { // beside "from", a column "source" says where the edge was found
		byRole[0] = slices.DeleteFunc(byRole[0], func(at int) bool { return keys[at] == "source" })
	}
	for _, found := range [][2][]int{byDatabase, byType, byRole} {
		if len(found[0]) == 1 && len(found[1]) == 1 && found[0][0] != found[1][0] {
			return [2]int{found[0][0], found[1][0]}, true
		}
	}
	if types[0] == types[1] && len(byType[0]) == 2 { // as LDBC's Person.id|Person.id
		return [2]int(byType[0]), true
	}
	for _, found := range [][2][]int{byDatabase, byType} { // of two columns, one name settles both
		for end := range found {
			if len(columns) == 2 && len(found[end]) == 1 && found[1-end] == nil {
				ends[end], ends[1-end] = found[end][0], columns[0]+columns[1]-found[end][0]
				return ends, true
			}
		}
	}
	return ends, false
}

// BareName makes "movie" of "movie id", "movie_id" and "movie.id".
func BareName(key string) string { return strings.TrimRight(strings.TrimSuffix(key, "id"), "_ .") }
