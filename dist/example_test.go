package dist_test

import (
	"context"
	"fmt"

	"github.com/rgat/rgat/dist"
)

// Under mpirun or srun, the same call checks the whole cluster.
func ExampleCheck() {
	err := dist.Check(context.Background(), dist.Launch{}, dist.CheckOptions{CPUMode: true, Precisions: []string{"fp32"}, Quick: true})
	fmt.Println("failures:", err)
	// Output: failures: <nil>
}
