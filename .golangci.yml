version: "2"

run:
  timeout: 5m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert, unparam, usetesting, wastedassign]
  exclusions:
    generated: strict
    presets: [std-error-handling]
  settings:
    misspell:
      locale: ""
    depguard:
      # Each layer names the layers that it may import. docs/dev/architecture.md has the same order.
      rules:
        outside-the-command-line:
          files: ["**/*.go", "!**/internal/cli/**", "!**/main.go", "!$test"]
          deny:
            - { pkg: github.com/rgat/rgat/internal/cli, desc: only main imports cli }
            - { pkg: github.com/spf13/cobra, desc: flags belong to cli }
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below base }]
          allow:
            - github.com/rgat/rgat/internal/base
        format:
          files: ["**/internal/format/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below format }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/device$
            - github.com/rgat/rgat/internal/format
        device:
          files: ["**/internal/device/**", "!**/devicetest/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below device }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/device
        dataset:
          files: ["**/internal/dataset/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below dataset }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/dataset
        prepare:
          files: ["**/internal/prepare/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below prepare }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/dataset
            - github.com/rgat/rgat/internal/prepare
        loader:
          files: ["**/internal/loader/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below loader }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/device
            - github.com/rgat/rgat/internal/dataset
            - github.com/rgat/rgat/internal/loader
        dist:
          files: ["**/internal/dist/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below dist }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/device
            - github.com/rgat/rgat/internal/dataset
            - github.com/rgat/rgat/internal/loader
            - github.com/rgat/rgat/internal/dist
        model:
          files: ["**/internal/model/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below model }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/device$
            - github.com/rgat/rgat/internal/model
        mlperf:
          files: ["**/internal/mlperf/**", "!**/series/**", "!**/offline/**", "!$test"] # those two run the model
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below mlperf }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/mlperf
        train:
          files: ["**/internal/train/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/rgat/rgat/, desc: that layer is not below train }]
          allow:
            - github.com/rgat/rgat/internal/base
            - github.com/rgat/rgat/internal/format
            - github.com/rgat/rgat/internal/device
            - github.com/rgat/rgat/internal/dataset
            - github.com/rgat/rgat/internal/prepare
            - github.com/rgat/rgat/internal/loader
            - github.com/rgat/rgat/internal/dist
            - github.com/rgat/rgat/internal/model
            - github.com/rgat/rgat/internal/monitor
            - github.com/rgat/rgat/internal/mlperf
            - github.com/rgat/rgat/internal/train
