package machine

import (
	"crypto/sha256"
	"errors"
	"unicode/utf8"

	"github.com/nodemuster/nodemuster/internal/wire"
)

// These are field numbers from inventory.proto.
const (
	deviceGPU, deviceNIC, deviceFaults = 14, 15, 18
	gpuUUID                            = 1
	nicInterfaces                      = 4
	interfaceMAC, interfaceAddresses   = 2, 6
)

// splitDevice is a device as the part that it has in common with others, and its own values.
type splitDevice struct {
	id     ID
	shared *sharedDevice
	uuid   string
	links  []linkAddresses
}

// deviceSplitter splits encoded devices. It finds a device's shared part by hashing the fields that belong to it, which
// takes a tenth as long as decoding them.
type deviceSplitter struct {
	// common collects those fields. The start and the end of a nested message are marked with a zero, with which no field can start.
	common []byte
	device splitDevice
}

func (s *deviceSplitter) split(encoded []byte) (splitDevice, error) {
	s.common, s.device = s.common[:0], splitDevice{}
	if err := wire.Each(encoded, s.deviceField); err != nil {
		return s.device, err
	}
	d := s.device
	d.id = sha256.Sum256(s.common)
	if d.shared = sharedDevices.Get(d.id); d.shared == nil {
		decoded, err := newSharedDevice(encoded)
		if err != nil {
			return d, err
		}
		d.shared = sharedDevices.Share(d.id, func() *sharedDevice { return decoded })
	}
	if len(d.links) != len(d.shared.GetNic().GetInterfaces()) || d.uuid != "" && d.shared.GetGpu() == nil {
		return d, errors.New("it is given as more than one kind of device")
	}
	return d, nil
}

func (s *deviceSplitter) deviceField(field wire.Field) error {
	switch {
	case field.Is(deviceFaults):
		return nil
	case field.Is(deviceGPU):
		return s.nested(field, s.gpuField)
	case field.Is(deviceNIC):
		return s.nested(field, s.nicField)
	default:
		return s.keep(field)
	}
}

func (s *deviceSplitter) gpuField(field wire.Field) (err error) {
	if !field.Is(gpuUUID) {
		return s.keep(field)
	}
	s.device.uuid, err = textOf(field)
	return err
}

func (s *deviceSplitter) nicField(field wire.Field) error {
	if !field.Is(nicInterfaces) {
		return s.keep(field)
	}
	s.device.links = append(s.device.links, linkAddresses{})
	return s.nested(field, s.interfaceField)
}

func (s *deviceSplitter) interfaceField(field wire.Field) error {
	if !field.Is(interfaceMAC) && !field.Is(interfaceAddresses) {
		return s.keep(field)
	}
	text, err := textOf(field)
	if link := &s.device.links[len(s.device.links)-1]; field.Is(interfaceMAC) {
		link.mac = text
	} else {
		link.addresses = append(link.addresses, text)
	}
	return err
}

func (s *deviceSplitter) keep(field wire.Field) error {
	s.common = append(s.common, field.Encoded...)
	return nil
}

func (s *deviceSplitter) nested(field wire.Field, visit func(wire.Field) error) error {
	s.common = append(s.common, 0, byte(field.Number))
	err := wire.Each(field.Value, visit)
	s.common = append(s.common, 0, 0)
	return err
}

// textOf refuses what decoding would, since a string that is not UTF-8 could not be sent on in an answer.
func textOf(field wire.Field) (string, error) {
	if !utf8.Valid(field.Value) {
		return "", errors.New("it has text that is not valid UTF-8")
	}
	return string(field.Value), nil
}
