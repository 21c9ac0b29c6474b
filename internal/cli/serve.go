package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/train"
)

// endsBySignal is the annotation of a command for which a signal is the normal end, with the exit status 0.
const endsBySignal = "ends by signal"

func newServe() *cobra.Command {
	options := train.ServeOptions{EvaluateOptions: train.EvaluateOptions{Options: trainDefaults()}}
	cmd := &cobra.Command{
		Use:   "serve [RUN]",
		Short: "Serve a trained model over HTTP",
		Long: `Serve a trained model over HTTP: POST /predict and /embed take known ids or new rows as JSON.
GET /openapi.json describes them, /healthz tells whether the model can answer, and /metrics is for Prometheus.
If RGAT_SERVE_TOKEN is set, clients must send it as a bearer token. Any but a loopback address needs it.
SIGINT or SIGTERM ends the server once the requests under way have their answers.

` + runHelp,
		Example: "  rgat serve runs/films\n" +
			`  curl localhost:8080/predict -d '{"ids": ["m101"]}'` + "\n" +
			`  curl localhost:8080/predict -d '{"rows": {"movie": [{"id": "m9", "hours": 1.5, "rating": 0.7}]}}'`,
		Annotations: map[string]string{endsBySignal: "true"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			return train.Serve(cmd.Context(), options)
		},
	}
	addWeightsFlags(cmd, &options, &options.EvaluateOptions)
	return cmd
}
