package decode

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Serializer returns one for a REST client, whose JSON decoding falls back on Salvage. types makes the objects of
// watch events.
func Serializer(standard runtime.NegotiatedSerializer, types runtime.ObjectCreater) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(standard.SupportedMediaTypes())
	for i := range mediaTypes {
		if info := &mediaTypes[i]; info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer, stream.Framer = salvaging{stream.Serializer, types}, framer{stream.Framer}
			info.Serializer, info.StreamSerializer = salvaging{info.Serializer, types}, &stream
		}
	}
	return negotiated{standard, mediaTypes}
}

type negotiated struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo { return n.mediaTypes }

type salvaging struct {
	runtime.Serializer
	types runtime.ObjectCreater
}

func (s salvaging) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	// The standard serializer would scan an event four times, and refuse one whose object is nested to the limit.
	if event, isEvent := into.(*metav1.WatchEvent); isEvent && splitEvent(data, event) {
		return event, &schema.GroupVersionKind{}, nil
	}
	object, kind, err := s.Serializer.Decode(data, defaults, into)
	if err == nil {
		return object, kind, nil
	}
	if into == nil && kind != nil {
		into, _ = s.types.New(*kind) // An unknown kind leaves it nil, and the first error says so.
	}
	if into != nil && Salvage(data, into) {
		return into, new(into.GetObjectKind().GroupVersionKind()), nil
	}
	return object, kind, err
}

func splitEvent(data []byte, event *metav1.WatchEvent) bool {
	fields, valid := split(data)
	for _, field := range fields {
		switch field.name() {
		case "type":
			event.Type = string(bytes.Trim(field.value, `"`))
		case "object":
			event.Object.Raw = bytes.Clone(field.value)
		}
	}
	return valid && event.Object.Raw != nil
}

// framer cuts a watch's stream into events.
type framer struct{ runtime.Framer }

func (framer) NewFrameReader(stream io.ReadCloser) io.ReadCloser {
	return &frameReader{Closer: stream, stream: bufio.NewReader(stream)}
}

type frameReader struct {
	io.Closer
	stream  *bufio.Reader
	scanner scanner
}

// Read reads to the end of an event, or returns io.ErrShortBuffer with a part of it.
func (r *frameReader) Read(into []byte) (n int, _ error) {
	for n < len(into) {
		if _, err := r.stream.Peek(1); errors.Is(err, io.EOF) && r.scanner.depth > 0 {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		chunk, _ := r.stream.Peek(min(r.stream.Buffered(), len(into)-n))
		complete := false
		for i, b := range chunk {
			if r.scanner.step(b) && b == '}' && r.scanner.depth == 0 {
				chunk, complete = chunk[:i+1], true
				break
			}
		}
		n += copy(into[n:], chunk)
		if _, err := r.stream.Discard(len(chunk)); err != nil || complete {
			return n, err
		}
	}
	return n, io.ErrShortBuffer
}
