"""Reading the HTML pages as a browser would."""

from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

HOSTILE = '=<script>alert("$x$")</script>&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):  # nothing may be fetched, and each picture is valid XML
                scheme, _, data = value.partition(",")
                assert scheme == "data:image/svg+xml;base64"
                self.pictures.append(picture := ElementTree.fromstring(b64decode(data)))
                self.tags |= {element.tag.rpartition("}")[2] for element in picture.iter()}

    def handle_data(self, text):
        self.text += text

    def picture_text(self):
        return " ".join(text for picture in self.pictures for text in picture.itertext())
