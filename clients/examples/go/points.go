// tensord from Go's net/rpc and a stock MessagePack-RPC codec, with none of this project's code.
//
//	go run . /path/to/tensord.sock
package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"net"
	"net/rpc"
	"os"

	"github.com/ugorji/go/codec"
)

type dict = map[string]any

type tensor struct {
	Dtype string `codec:"dtype"`
	Shape []int  `codec:"shape"`
	Data  []byte `codec:"data"`
}

type client struct{ *rpc.Client }

// call decodes the result into result, unless that is nil.
func (c client) call(result any, method string, params ...any) error {
	return c.Call(method, codec.MsgpackSpecRpcMultiArgs(params), result)
}

func connect(path string) client {
	socket, err := net.Dial("unix", path)
	must(err)
	// Without WriteExt, a []byte goes as a str, and so is text.
	handle := &codec.MsgpackHandle{WriteExt: true}
	td := client{rpc.NewClientWithCodec(codec.MsgpackSpecRpc.ClientCodec(socket, handle))}
	// The codec gives up the connection at any error that is not a string.
	must(td.call(nil, "hello", dict{"errors": "text"}))
	return td
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: points SOCKET")
	}
	td := connect(os.Args[1])
	defer td.Close()

	spec := dict{"dtype": "float32", "shape": []int{3}}
	must(td.call(nil, "create", "points", spec, dict{"exist_ok": true}))
	must(td.call(nil, "append", "points", []float32{1, 2, 3}))

	// A row's bytes are the cheapest form.
	var row bytes.Buffer
	must(binary.Write(&row, binary.LittleEndian, []float32{4, 5, 6.5}))
	must(td.call(nil, "append", "points", row.Bytes()))

	var refusal rpc.ServerError
	if err := td.call(nil, "append", "points", []float32{1, 2}); errors.As(err, &refusal) {
		fmt.Println("refused:", refusal)
	} else {
		must(err)
	}

	var points tensor
	must(td.call(&points, "values", "points"))
	elements := make([]float32, len(points.Data)/4)
	must(binary.Read(bytes.NewReader(points.Data), binary.LittleEndian, elements))
	fmt.Println("values", points.Dtype, points.Shape, elements)

	var mean []float64
	must(td.call(&mean, "reduce", "points", "mean", dict{"plain": true}))
	fmt.Println("mean", mean)

	var stats struct {
		Buffers int `codec:"buffers"`
	}
	must(td.call(&stats, "stats"))
	fmt.Println("buffers", stats.Buffers)
}
