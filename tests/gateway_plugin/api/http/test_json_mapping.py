from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st

from assay.v1.router_pb2 import RouteRequest
from gateway_plugin.api.http.json_mapping import from_json


@given(st.fixed_dictionaries({}, optional={"prompt": st.text(), "quality": st.floats(0, 1)}))
def test_a_request_is_read_as_protobuf_reads_it(fields):
    assert from_json(fields, RouteRequest) == ParseDict(fields, RouteRequest())
