package ec2fake_test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
)

type answer struct {
	Code    string   `xml:"Errors>Error>Code"`
	Created string   `xml:"networkInterface>networkInterfaceId"`
	Listed  []string `xml:"networkInterfaceSet>item>networkInterfaceId"`
	Next    string   `xml:"nextToken"`
}

func send(t *testing.T, fake *ec2fake.Fake, format string, args ...any) (a answer) {
	t.Helper()
	body := "Version=2016-11-15&Action=" + fmt.Sprintf(format, args...)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://ec2.invalid", strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=made-up/20000101/us-east-1/ec2/aws4_request")
	response, err := fake.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, xml.NewDecoder(response.Body).Decode(&a))
	return a
}

func TestItRefusesWhatEC2Refuses(t *testing.T) {
	fake := ec2fake.New(ec2fake.Config{})
	fake.AddInstanceType("two-cards", 2, 1)
	subnet, far := fake.AddSubnet("us-east-1a", "10.0.0.0/29"), fake.AddSubnet("us-east-1b", "10.1.0.0/28")
	instance := fake.AddInstance("two-cards", subnet).ID
	create := "CreateNetworkInterface&SubnetId=%s&ClientToken=%s"
	attach := "AttachNetworkInterface&InstanceId=" + instance + "&NetworkInterfaceId=%s&NetworkCardIndex=%d&DeviceIndex=%d"
	a, b, c := send(t, fake, create, subnet, "a").Created, send(t, fake, create, subnet, "b").Created, send(t, fake, create, far, "c").Created
	expect := func(code, format string, args ...any) {
		t.Helper()
		require.Equal(t, code, send(t, fake, format, args...).Code)
	}

	expect("InsufficientFreeAddressesInSubnet", create, subnet, "d")
	expect("IdempotentParameterMismatch", create, far, "a")
	expect("InvalidParameterValue", create, far, strings.Repeat("x", 65))
	expect("UnknownParameter", create+"&InterfaceType=efa", far, "e")
	expect("InvalidParameterCombination", attach, c, 0, 1)
	expect("InvalidParameterValue", attach, a, 0, 0)
	expect("InvalidParameterValue", attach, a, 2, 0)
	expect("", attach, a, 1, 0)
	expect("InvalidNetworkInterface.InUse", attach, a, 0, 1)
	expect("AttachmentLimitExceeded", attach, b, 1, 1)
	expect("InvalidParameterValue", "DeleteNetworkInterface&NetworkInterfaceId=%s", a)
	expect("InvalidAttachmentID.NotFound", "ModifyNetworkInterfaceAttribute&NetworkInterfaceId=%s&Attachment.AttachmentId=x&Attachment.DeleteOnTermination=true", a)
	expect("InvalidParameterValue", "DescribeNetworkInterfaces&Filter.1.Name=colour&Filter.1.Value.1=red")
	expect("InvalidParameterValue", "DescribeNetworkInterfaces&MaxResults=4")
	expect("InvalidAction", "DetachNetworkInterface")

	expect("", "DeleteNetworkInterface&NetworkInterfaceId=%s", b)
	require.Equal(t, b, send(t, fake, create, subnet, "b").Created, "a token outlives its ENI")
	expect("InvalidNetworkInterfaceID.NotFound", attach, b, 0, 1)

	fake.SetState(instance, "terminated")
	expect("IncorrectInstanceState", attach, a, 0, 1)
	require.Equal(t, []string{a, c}, send(t, fake, "DescribeNetworkInterfaces&Filter.1.Name=status&Filter.1.Value.1=available").Listed)
	require.Len(t, fake.Interfaces(), 2, "only the primary ENI was deleted with the instance")
}

func TestItLagsAndPaginates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := ec2fake.New(ec2fake.Config{Lag: time.Second})
		subnet := fake.AddSubnet("us-east-1a", "10.0.0.0/24")
		var ids []string
		for range 7 {
			ids = append(ids, send(t, fake, "CreateNetworkInterface&SubnetId=%s", subnet).Created)
		}
		require.Empty(t, send(t, fake, "DescribeNetworkInterfaces").Listed)
		require.Equal(t, "InvalidNetworkInterfaceID.NotFound", send(t, fake, "DeleteNetworkInterface&NetworkInterfaceId=%s", ids[0]).Code)

		time.Sleep(time.Second)
		first := send(t, fake, "DescribeNetworkInterfaces&MaxResults=5")
		require.Equal(t, ids[:5], first.Listed)
		require.Equal(t, answer{Listed: ids[5:]}, send(t, fake, "DescribeNetworkInterfaces&MaxResults=5&NextToken=%s", first.Next))

		require.NoError(t, fake.Delete(ids[0]))
		require.Equal(t, ids, send(t, fake, "DescribeNetworkInterfaces").Listed)
	})
}

func TestEachActionHasItsOwnBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := ec2fake.New(ec2fake.Config{Describes: ec2fake.Limit{Burst: 3, PerSecond: 2}})
		for _, allowed := range []int{3, 5} {
			for range 4 {
				send(t, fake, ec2fake.DescribeInstances)
			}
			require.Equal(t, allowed, fake.Count(ec2fake.DescribeInstances, ""))
			require.Empty(t, send(t, fake, ec2fake.DescribeNetworkInterfaces).Code)
			time.Sleep(time.Second)
		}
		require.Equal(t, 3, fake.Count(ec2fake.DescribeInstances, "RequestLimitExceeded"))
	})
}
