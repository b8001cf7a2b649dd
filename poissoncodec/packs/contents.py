"""Gathers what has been coded, and numbers it for the manifest."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from poissoncodec.packs import blobs
from poissoncodec.packs.coding import Coded
from poissoncodec.packs.inputs import Input
from poissoncodec.packs.manifest import FILE, Kept, Manifest, Member


class Contents:
    """`reasons` says why files were kept."""

    def __init__(self, scratch: Path) -> None:
        self.reasons: dict[str, str] = {}
        self._shelf, self._manifest = blobs.Shelf(scratch), Manifest()
        self._files: dict[str, Member] = {}
        self._frames: list[blobs.Stretch] = []
        self._arrays: list[blobs.Stretch] = []

    def add(self, coded: Coded) -> None:
        manifest, first, places = self._manifest, len(self._arrays), []
        for frame in map(self._shelf.put, coded.frames):
            self._frames.append(frame)
            places.append((manifest.kept_bytes, frame.size))
            manifest.kept_bytes += frame.size
        for array, blob in coded.arrays:
            manifest.arrays.append(array)
            self._arrays.append(self._shelf.put(blob))
        for member in coded.members:
            kept = member.kept and Kept(*places[member.kept.at], member.kept.skip)
            parts = tuple(part._replace(array=first + part.array) for part in member.parts)
            self._files[member.name] = dataclasses.replace(member, kept=kept, parts=parts)
            if coded.reason and member.size:
                self.reasons[member.name] = coded.reason

    def close(self) -> None:
        self._shelf.close()

    def manifest(self, inputs: Iterable[Input]) -> Manifest:
        """List the inputs in their order. A hard link shares all that was stored for its first name."""
        firsts: dict[tuple[int, int], str] = {}
        members = []
        for each in inputs:
            if each.kind != FILE:
                members.append(each.member())
                continue
            first = firsts.setdefault(each.identity, each.name)
            target = "" if first == each.name else first
            members.append(dataclasses.replace(self._files[first], name=each.name, target=target))
        return dataclasses.replace(self._manifest, members=members)

    def chunks(self) -> list[Iterator[bytes]]:
        """The kept bytes, and then each array."""
        kept = itertools.chain.from_iterable(frame.chunks() for frame in self._frames)
        return [kept, *(array.chunks() for array in self._arrays)]
