from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given
from hypothesis import strategies as st

from assay.v1.router_pb2 import Candidate, RouteRequest, RouteResponse
from gateway_plugin.api.json_mapping import from_json, to_json

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.builds(
        RouteResponse,
        model=st.text(),
        fallbacks=st.lists(st.text()),
        mixture=st.lists(NUMBERS),
        truncated=st.booleans(),
        candidates=st.lists(st.builds(Candidate, model=st.text(), cost=NUMBERS), max_size=3),
    )
)
def test_a_reply_is_written_as_protobuf_writes_it(reply):
    assert to_json(reply) == MessageToDict(
        reply, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


@given(st.fixed_dictionaries({}, optional={"prompt": st.text(), "quality": st.floats(0, 1)}))
def test_a_request_is_read_as_protobuf_reads_it(fields):
    assert from_json(fields, RouteRequest) == ParseDict(fields, RouteRequest())
