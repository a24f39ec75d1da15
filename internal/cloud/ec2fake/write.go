package ec2fake

import (
	"maps"
	"slices"
	"time"
)

// token is a client token that has created an ENI. It stays used after that ENI is deleted.
type token struct {
	created Interface
	at      time.Time
}

func (f *Fake) createInterface(q *query) (reply, error) {
	clientToken := q.optional("ClientToken")
	wanted := Interface{
		SubnetID: q.required("SubnetId"), Groups: q.list("SecurityGroupId"), Description: q.optional("Description"), Tags: q.tags(),
	}
	if len(clientToken) > 64 || len(wanted.Description) > 255 {
		q.fail("InvalidParameterValue", "The client token or the description is too long")
	}
	if err := q.done(); err != nil {
		return reply{}, err
	}
	if used, ok := f.tokens[clientToken]; ok && (f.config.TokenLifetime == 0 || time.Since(used.at) < f.config.TokenLifetime) {
		first := used.created
		if first.SubnetID != wanted.SubnetID || !slices.Equal(first.Groups, wanted.Groups) || first.Description != wanted.Description ||
			!f.config.TokensIgnoreTags && !maps.Equal(first.Tags, wanted.Tags) {
			return reply{}, refuse("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
		}
		return reply{Interface: new(interfaceXML(first))}, nil
	}
	n, err := f.create(wanted)
	if err != nil {
		return reply{}, err
	}
	if clientToken != "" {
		f.tokens[clientToken] = token{n, time.Now()}
	}
	return reply{Interface: new(interfaceXML(n))}, nil
}

// interfaceID reads the ID of an ENI that the writes know by now.
func (f *Fake) interfaceID(q *query) string {
	id := q.required("NetworkInterfaceId")
	if _, exists := f.interfaces[id].now(); q.err == nil && (!exists || !f.known(id)) {
		q.err = noSuchInterface(id)
	}
	return id
}

func (f *Fake) attachInterface(q *query) (reply, error) {
	id, instanceID := f.interfaceID(q), q.required("InstanceId")
	card, device := q.number("NetworkCardIndex", q.optional("NetworkCardIndex")), q.number("DeviceIndex", q.required("DeviceIndex"))
	if err := q.done(); err != nil {
		return reply{}, err
	}
	attachment, err := f.attach(id, instanceID, card, device)
	return reply{AttachmentID: attachment.ID, NetworkCard: &card}, err
}

func (f *Fake) modifyInterface(q *query) (reply, error) {
	id, attachmentID, value := f.interfaceID(q), q.required("Attachment.AttachmentId"), q.required("Attachment.DeleteOnTermination")
	if err := q.done(); err != nil {
		return reply{}, err
	}
	n, _ := f.interfaces[id].now()
	if n.Attachment.ID != attachmentID || !f.known(attachmentID) {
		return reply{}, refuse("InvalidAttachmentID.NotFound", "The attachment ID '%s' does not exist", attachmentID)
	}
	n.Attachment.DeleteOnTermination = value == "true"
	f.interfaces[id].set(n)
	return reply{Return: true}, nil
}

func (f *Fake) deleteInterface(q *query) (reply, error) {
	id := f.interfaceID(q)
	if err := q.done(); err != nil {
		return reply{}, err
	}
	return reply{Return: true}, f.delete(id)
}
