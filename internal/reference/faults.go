package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

func writeFaults(p *page) error {
	p.block("# Faults")
	p.block("The probe gives each fault the severity of the first row that fits it. A policy can choose otherwise by `code` or `number`.")
	p.table("Severity", "Meaning")
	p.row(code(string(fault.Fatal)), "The device cannot be trusted with work")
	p.row(code(string(fault.Degraded)), "It works, but slowly or unreliably")
	p.row(code(string(fault.Notice)), "Something happened that needs no repair")
	p.block("A fault from a counter lasts %s after the counter last rose. The rows from `%s` on need [the kernel's log](../kernel-log.md).", duration(fault.Lasts), fault.Xid)
	p.table("Code", "Numbers or threshold", "Severity", "Meaning", "Source")
	for _, entry := range fault.Table {
		p.row(code(string(entry.Code)), numbers(entry.Numbers)+threshold(entry), string(entry.Severity), prose(entry.Meaning), prose(entry.Source))
	}
	return nil
}

// numbers lists ascending numbers, with each run of three or more as a range.
func numbers(list []int32) string {
	var items []string
	for len(list) > 0 {
		run := 1
		for run < len(list) && list[run] == list[run-1]+1 {
			run++
		}
		if run < 3 {
			items, list = append(items, fmt.Sprint(list[0])), list[1:]
		} else {
			items, list = append(items, fmt.Sprintf("%d to %d", list[0], list[run-1])), list[run:]
		}
	}
	return strings.Join(items, ", ")
}

func threshold(entry fault.Entry) string {
	if entry.Counter == "" {
		return ""
	}
	text := code(entry.Counter) + " rises"
	if entry.Rise > 1 {
		text += fmt.Sprintf(" by %d", entry.Rise)
	}
	if entry.Window > 0 {
		text += " within " + duration(entry.Window)
	}
	return text
}

func duration(d time.Duration) string {
	switch d {
	case time.Hour:
		return "an hour"
	case time.Minute:
		return "a minute"
	default:
		return fmt.Sprintf("%g minutes", d.Minutes())
	}
}
