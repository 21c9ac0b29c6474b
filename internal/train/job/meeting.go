package job

import (
	"context"
	"time"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/train/settings"
)

// Meeting is this process's place among the machines of a job. Package launch makes one for a cluster.
type Meeting struct {
	peers.Group
	// Processes counts the launcher's processes that this machine stands for.
	Processes int
}

// Alone is Do for a job of this one process, whatever launched it.
func Alone[T any](ctx context.Context, request settings.Request, base settings.Base, log *logging.Logger, work Work[T]) (T, error) {
	group := peers.Alone(time.Duration(settings.Defaults().RPCTimeout) * time.Second)
	return Do(ctx, Meeting{group, 1}, request, base, log, work)
}
