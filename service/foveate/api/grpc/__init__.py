"""The Open Inference Protocol over gRPC. Only `port` can be imported without the extra `grpc`."""
