package ec2fake

import (
	"encoding/xml"
	"maps"
	"slices"
)

// reply has the fields of every action's answer.
type reply struct {
	XMLName      xml.Name
	RequestID    string           `xml:"requestId"`
	Reservations []xmlReservation `xml:"reservationSet>item"`
	Interfaces   []xmlInterface   `xml:"networkInterfaceSet>item"`
	Subnets      []xmlSubnet      `xml:"subnetSet>item"`
	Types        []xmlType        `xml:"instanceTypeSet>item"`
	NextToken    string           `xml:"nextToken,omitempty"`
	Interface    *xmlInterface    `xml:"networkInterface"`
	AttachmentID string           `xml:"attachmentId,omitempty"`
	NetworkCard  *int             `xml:"networkCardIndex"`
	Return       bool             `xml:"return,omitempty"`
}

type xmlError struct {
	XMLName   xml.Name `xml:"Response"`
	Code      string   `xml:"Errors>Error>Code"`
	Message   string   `xml:"Errors>Error>Message"`
	RequestID string   `xml:"RequestID"`
}

type xmlReservation struct {
	Instances []xmlInstance `xml:"instancesSet>item"`
}

type xmlInstance struct {
	ID         string         `xml:"instanceId"`
	Type       string         `xml:"instanceType"`
	Zone       string         `xml:"placement>availabilityZone"`
	State      string         `xml:"instanceState>name"`
	Interfaces []xmlInterface `xml:"networkInterfaceSet>item"`
}

type xmlInterface struct {
	ID          string         `xml:"networkInterfaceId"`
	SubnetID    string         `xml:"subnetId"`
	Description string         `xml:"description"`
	Status      string         `xml:"status"`
	MAC         string         `xml:"macAddress"`
	IPv4        string         `xml:"privateIpAddress,omitempty"`
	IPv6        []xmlAddress   `xml:"ipv6AddressesSet>item"`
	Groups      []xmlGroup     `xml:"groupSet>item"`
	Attachment  *xmlAttachment `xml:"attachment"`
	Tags        []xmlTag       `xml:"tagSet>item"`
}

type xmlAddress struct {
	Address string `xml:"ipv6Address"`
}

type xmlGroup struct {
	ID string `xml:"groupId"`
}

type xmlTag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type xmlAttachment struct {
	ID                  string `xml:"attachmentId"`
	InstanceID          string `xml:"instanceId,omitempty"`
	NetworkCard         int    `xml:"networkCardIndex"`
	DeviceIndex         int    `xml:"deviceIndex"`
	DeleteOnTermination bool   `xml:"deleteOnTermination"`
	Status              string `xml:"status"`
}

type xmlSubnet struct {
	ID   string     `xml:"subnetId"`
	Zone string     `xml:"availabilityZone"`
	IPv4 string     `xml:"cidrBlock,omitempty"`
	IPv6 []xmlBlock `xml:"ipv6CidrBlockAssociationSet>item"`
}

type xmlBlock struct {
	CIDR string `xml:"ipv6CidrBlock"`
}

type xmlType struct {
	Name  string    `xml:"instanceType"`
	Total int       `xml:"networkInfo>maximumNetworkInterfaces"`
	Cards []xmlCard `xml:"networkInfo>networkCards>item"`
}

type xmlCard struct {
	Index int `xml:"networkCardIndex"`
	Max   int `xml:"maximumNetworkInterfaces"`
}

func statusOf(n Interface) string {
	if n.Attachment.ID == "" {
		return "available"
	}
	return "in-use"
}

func interfaceXML(n Interface) xmlInterface {
	x := xmlInterface{ID: n.ID, SubnetID: n.SubnetID, Description: n.Description, Status: statusOf(n), MAC: n.MAC}
	if n.Address.Is4() {
		x.IPv4 = n.Address.String()
	} else {
		x.IPv6 = []xmlAddress{{n.Address.String()}}
	}
	for _, group := range n.Groups {
		x.Groups = append(x.Groups, xmlGroup{group})
	}
	for _, key := range slices.Sorted(maps.Keys(n.Tags)) {
		x.Tags = append(x.Tags, xmlTag{key, n.Tags[key]})
	}
	if a := n.Attachment; a.ID != "" {
		x.Attachment = &xmlAttachment{a.ID, a.InstanceID, a.NetworkCard, a.DeviceIndex, a.DeleteOnTermination, "attached"}
	}
	return x
}

func subnetXML(id string, s *subnet) xmlSubnet {
	if s.cidr.Addr().Is4() {
		return xmlSubnet{ID: id, Zone: s.zone, IPv4: s.cidr.String()}
	}
	return xmlSubnet{ID: id, Zone: s.zone, IPv6: []xmlBlock{{s.cidr.String()}}}
}
