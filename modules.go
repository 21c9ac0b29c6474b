//go:build modules

// This file is never built. Its import keeps a requirement in go.mod that go mod tidy would drop.

package main

// Through Arrow, gorgonia requires a genproto from before googleapis/rpc became a module of its own. A go.work workspace
// would select that version, and then find gRPC's status package in two modules.
import _ "google.golang.org/genproto/googleapis/type/date"
