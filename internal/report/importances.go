package report

import "github.com/rgat/rgat/internal/train/rundir"

const mostShownImportances = 30

// importanceTable is the top of what `rgat explain` has saved for a run.
type importanceTable struct {
	*rundir.Explanation
	Run  string
	Rows []importanceRow
}

type importanceRow struct {
	rundir.Importance
	// Share is the drop as a share of the largest, and 0 for a gain.
	Share float64
}

func (p page) ImportanceTables() (tables []importanceTable) {
	for _, r := range p.Runs {
		if r.explanation == nil {
			continue
		}
		table, all := importanceTable{Explanation: r.explanation, Run: r.Name}, r.explanation.Importances
		for _, importance := range all[:min(len(all), mostShownImportances)] {
			row := importanceRow{Importance: importance}
			if importance.Drop > 0 {
				row.Share = importance.Drop / all[0].Drop
			}
			table.Rows = append(table.Rows, row)
		}
		tables = append(tables, table)
	}
	return tables
}
