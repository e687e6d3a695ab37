// Command agent stands in for a coding agent, so that the demo needs no registry.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

func main() {
	switch strings.Join(os.Args[1:], " ") {
	case "work":
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		fmt.Println("working")
		<-ctx.Done()
		stop()
	case "fail":
		fmt.Println("the tests failed")
		os.Exit(3)
	default:
		fmt.Println("done")
	}
}
