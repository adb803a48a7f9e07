"""Serves a GStreamer description on the loopback address, and prints the URL.

usage: rtsp_server.py "SOURCE ! ... ! PAYLOADER name=pay0" [PORT]
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(f"( {sys.argv[1]} )")
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=[*sys.argv, "0"][2])
server.get_mount_points().add_factory("/camera", factory)
server.attach(None)
print(f"rtsp://127.0.0.1:{server.get_bound_port()}/camera", flush=True)
GLib.MainLoop().run()
