//go:build lab

package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	// ConfigureCommand is the agent's argument for Configure. The next is a Job in JSON.
	ConfigureCommand = "sriov"
	// Sysroot is where a container has the host's files.
	Sysroot = "/host"
	// ResumeFile ends a Job's pause. Its path is the container's.
	ResumeFile = Sysroot + "/" + sriov.RecordFolder + "/resume"
)

// Job is a request to the sriov package, and how to disturb it.
type Job struct {
	sriov.Request

	// Pause prints a line before each write, and then waits for ResumeFile.
	Pause       bool
	HangTimeout time.Duration
}

// Outcome is what Configure prints last, in JSON.
type Outcome struct {
	State   sriov.State
	Plan    sriov.Plan
	Problem sriov.Problem
	Writes  int
}

// Configure carries out a Job.
func Configure(encoded string) error {
	var job Job
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	var outcome Outcome
	write := func(name, value string) error {
		if job.Pause {
			pause()
		}
		outcome.Writes++
		return sysroot.New(Sysroot).Write(name, value)
	}
	host, err := sriov.Open(Sysroot, sriov.Options{Write: write, HangTimeout: job.HangTimeout})
	if err != nil {
		return err
	}
	result := host.Apply(context.Background(), job.Request)
	outcome.State, outcome.Plan = result.State, result.Plan
	if problem, ok := errors.AsType[*sriov.Problem](result.Err); ok {
		outcome.Problem = *problem
	} else if result.Err != nil {
		return result.Err
	}
	return json.NewEncoder(os.Stdout).Encode(outcome)
}

func pause() {
	fmt.Println("paused")
	for _, err := os.Stat(ResumeFile); err != nil; _, err = os.Stat(ResumeFile) {
		time.Sleep(50 * time.Millisecond)
	}
}
