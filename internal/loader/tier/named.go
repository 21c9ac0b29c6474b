package tier

import (
	"fmt"
	"slices"
)

// namedGPURoom is for a user who asks for GPU memory, and gets all of it: the steps' need is an estimate,
// and running out there is an ordinary error.
func (p *planner) namedGPURoom() int { return max(p.gpu+p.Room.Kept, 0) }

func (p *planner) placeNamedTables() error {
	if p.TableTier == Auto {
		return nil
	}
	onHost, onEachGPU := 0, 0
	for _, t := range p.Tables {
		onHost += t.bytes()
		if p.TableTier == GPU {
			onEachGPU += p.onEachGPU(t, t.Rows)
		}
	}
	switch {
	case p.TableTier == Disk:
	case p.TableTier != GPU && onHost > p.host:
		return refuse(FeatureFlag, p.TableTier, onHost, p.host, "")
	case onEachGPU > p.namedGPURoom():
		return refuse(FeatureFlag, GPU, onEachGPU*p.GPUs, p.namedGPURoom()*p.GPUs, "")
	case p.TableTier == GPU && p.Unconnected != nil:
		return fmt.Errorf("%s gpu shards the features over the GPUs, but %w; use pinned", FeatureFlag, p.Unconnected)
	}
	for index, t := range p.Tables {
		place := TablePlace{Memory: p.TableTier}
		if p.TableTier == GPU {
			place.InGPU = t.Rows
		}
		p.take(index, place)
	}
	return nil
}

func (p *planner) placeNamedGraph() error {
	var beside string
	if p.TableTier != Auto && p.TableTier != Disk && (p.TableTier == GPU) == (p.GraphTier == GPU) && len(p.Tables) > 0 {
		beside = fmt.Sprintf(" beside the features (see %s)", FeatureFlag)
	}
	switch wanted := p.GraphTier; {
	case wanted == GPU && p.graphOnEachGPU() > p.namedGPURoom() && p.Unconnected != nil:
		return refuse(GraphFlag, wanted, p.Graph.Bytes, p.namedGPURoom(), " on each GPU, and "+p.Unconnected.Error())
	case wanted == GPU && p.graphOnEachGPU() > p.namedGPURoom():
		return refuse(GraphFlag, wanted, p.Graph.Bytes, p.namedGPURoom()*p.GPUs, beside)
	case wanted == Pinned && p.Graph.ToPin > p.host:
		return refuse(GraphFlag, wanted, p.Graph.ToPin, p.host, beside)
	case wanted == Host && p.Graph.Mapped > p.host:
		return refuse(GraphFlag, wanted, p.Graph.Mapped, p.host, beside)
	}
	p.takeGraph(p.GraphTier)
	return nil
}

func refuse(flag string, wanted Memory, need, room int, because string) error {
	return fmt.Errorf("%s %s needs %s %s, which has room for %s%s; %s auto takes the fastest place that fits",
		flag, wanted, Size(need), wanted.Place(), Size(room), because, flag)
}

// annotated returns the plan with its notes.
func (p *planner) annotated() *Plan {
	plan := &p.plan
	beyond := func(memory Memory) bool {
		return p.TableTier == Auto && slices.ContainsFunc(plan.Tables, func(t TablePlace) bool { return t.Memory > memory })
	}
	if p.GPUs > 0 && beyond(GPU) {
		plan.TableNotes = append(plan.TableNotes, p.whyNotGPU(false))
	}
	if beyond(Host) {
		plan.TableNotes = append(plan.TableNotes, "host memory has room for only "+Size(p.Room.Host))
	}
	if p.GPUs > 0 && p.GraphTier == Auto && plan.Graph > GPU {
		note := p.whyNotGPU(true)
		if plan.Graph > Pinned {
			note += ", and host memory for " + Size(p.host)
		}
		plan.GraphNotes = append(plan.GraphNotes, note)
	}
	if left := p.namedGPURoom(); p.gpu < 0 && left < p.Room.Steps {
		note := fmt.Sprintf("that leaves a GPU %s, and the steps may need %s", Size(left), Size(p.Room.Steps))
		if p.GraphTier == GPU {
			plan.GraphNotes = append(plan.GraphNotes, note)
		} else if p.TableTier == GPU {
			plan.TableNotes = append(plan.TableNotes, note)
		}
	}
	return plan
}

func (p *planner) whyNotGPU(forGraph bool) string {
	switch {
	case p.Unconnected == nil && p.Room.Steps > 0:
		return fmt.Sprintf("GPU memory has room for only %s beside %s for each GPU's steps", Size(p.Room.GPU*p.GPUs), Size(p.Room.Steps))
	case p.Unconnected == nil:
		return "GPU memory has room for only " + Size(p.Room.GPU*p.GPUs)
	case forGraph:
		return "GPU memory has room for only " + Size(p.Room.GPU)
	default:
		return p.Unconnected.Error()
	}
}
