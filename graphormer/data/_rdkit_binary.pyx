# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""All of a molecule's atoms and bonds at once, from the bytes of ``Mol.ToBinary``.

Asking RDKit for each property takes 17 calls for each atom and bond, and three times as long as
parsing the SMILES. The format is that of RDKit's ``MolPickler``. Only the versions that have been
tested are read, and only what ordinary molecules use; for anything else the caller asks RDKit.
"""

import numpy as np

from libc.stdint cimport int8_t, int16_t, int64_t, uint8_t

cdef enum:
    MAJOR_VERSION = 16
    LAST_MINOR_VERSION = 4  # RDKit 2024.03 to 2026.09

    BEGIN_ATOMS = 1
    BEGIN_BONDS = 11
    BEGIN_RINGS = 66

    # The first byte of an atom's flags, and then its word of optional fields.
    AROMATIC = 1 << 6
    NO_IMPLICIT_HS = 1 << 5
    HAS_CHARGE = 1 << 1
    HAS_CHIRALITY = 1 << 2
    HAS_HYBRIDISATION = 1 << 3
    HAS_EXPLICIT_HS = 1 << 4
    HAS_VALENCE = 1 << 5
    HAS_IMPLICIT_HS = 1 << 6
    HAS_RADICALS = 1 << 7
    HAS_ISOTOPE = 1 << 8
    ATOM_FIELDS = (1 << 9) - 2  # all of those

    # A bond's flags, with AROMATIC.
    CONJUGATED = 1 << 5
    HAS_TYPE = 1 << 3
    HAS_DIRECTION = 1 << 2
    HAS_STEREO = 1 << 1

    # What a field that is left out stands for.
    SP3 = 4
    SINGLE = 1

cdef enum:  # the columns of an atom
    ELEMENT, CHIRALITY, DEGREE, CHARGE, HYDROGENS, RADICALS, HYBRIDISATION, IS_AROMATIC, IN_RING
    ATOM_COLUMNS

cdef enum:  # and of a bond
    BEGIN, END, TYPE, STEREO, IS_CONJUGATED
    BOND_COLUMNS


cdef struct Reader:
    const uint8_t* next
    Py_ssize_t left  # negative once it has met something unexpected, after which it gives zeros
    int index_size  # bytes in an atom's number


cdef inline int64_t take(Reader* r, int size) noexcept:
    """An unsigned little-endian integer."""
    cdef int64_t value = 0
    cdef int i
    r.left -= size
    if r.left >= 0:
        for i in range(size):
            value |= <int64_t>r.next[i] << 8 * i
        r.next += size
    return value


cdef inline bint expect(Reader* r, bint condition) noexcept:
    if not condition:
        r.left = -1
    return r.left >= 0


cdef inline int64_t take_atom(Reader* r, int64_t atoms) noexcept:
    cdef int64_t atom = take(r, r.index_size)
    return atom if expect(r, atom < atoms) else 0


cdef void read_atom(Reader* r, int16_t* atom) noexcept:
    atom[ELEMENT] = take(r, 1)
    cdef int64_t flags = take(r, 1)
    cdef int64_t fields = take(r, 4)
    expect(r, not (flags & ~(AROMATIC | NO_IMPLICIT_HS) or fields & ~ATOM_FIELDS))
    atom[IS_AROMATIC] = flags & AROMATIC != 0
    atom[CHARGE] = <int8_t>take(r, 1) if fields & HAS_CHARGE else 0
    atom[CHIRALITY] = take(r, 1) if fields & HAS_CHIRALITY else 0
    atom[HYBRIDISATION] = take(r, 1) if fields & HAS_HYBRIDISATION else SP3
    atom[HYDROGENS] = take(r, 1) if fields & HAS_EXPLICIT_HS else 0
    if fields & HAS_VALENCE:
        take(r, 1)
    if fields & HAS_IMPLICIT_HS:
        atom[HYDROGENS] += take(r, 1) * (not flags & NO_IMPLICIT_HS)
    atom[RADICALS] = take(r, 1) if fields & HAS_RADICALS else 0
    if fields & HAS_ISOTOPE:
        take(r, 4)
    atom[DEGREE] = atom[HYDROGENS]  # its bonds are counted later


cdef void read_bond(Reader* r, int16_t* bond, int64_t atoms) noexcept:
    bond[BEGIN] = take_atom(r, atoms)
    bond[END] = take_atom(r, atoms)
    cdef int64_t flags = take(r, 1)
    expect(r, not flags & ~(AROMATIC | CONJUGATED | HAS_TYPE | HAS_DIRECTION | HAS_STEREO))
    bond[IS_CONJUGATED] = flags & CONJUGATED != 0
    bond[TYPE] = take(r, 1) if flags & HAS_TYPE else SINGLE
    if flags & HAS_DIRECTION:
        take(r, 1)
    if flags & HAS_STEREO:
        bond[STEREO] = take(r, 1)
        for _ in range(take(r, 1)):
            take_atom(r, atoms)


def read(bytes binary):
    """What ``molecules._ask_rdkit`` returns, or ``None`` if the bytes hold anything unfamiliar."""
    cdef Reader r = Reader(binary, len(binary), 1)
    cdef Py_ssize_t i
    expect(&r, take(&r, 4) == 0xDEADBEEF and take(&r, 4) == 0)
    expect(&r, take(&r, 4) == MAJOR_VERSION and 1 <= take(&r, 4) <= LAST_MINOR_VERSION)
    take(&r, 4)  # the patch level
    cdef int64_t atom_count = take(&r, 4)
    cdef int64_t bond_count = take(&r, 4)
    take(&r, 1)  # whether there can be coordinates
    if not expect(&r, 0 < atom_count <= min(r.left, 0x7FFF) and bond_count <= r.left):
        return None
    r.index_size = 1 if atom_count <= 255 else 4

    cdef int16_t[:, ::1] atoms = np.zeros((atom_count, ATOM_COLUMNS), np.int16)
    cdef int16_t[:, ::1] bonds = np.zeros((bond_count, BOND_COLUMNS), np.int16)
    expect(&r, take(&r, 1) == BEGIN_ATOMS)
    for i in range(atom_count):
        read_atom(&r, &atoms[i, 0])
    expect(&r, take(&r, 1) == BEGIN_BONDS)
    for i in range(bond_count):
        read_bond(&r, &bonds[i, 0], atom_count)
        atoms[bonds[i, BEGIN], DEGREE] += 1
        atoms[bonds[i, END], DEGREE] += 1
    expect(&r, take(&r, 1) == BEGIN_RINGS)
    for _ in range(min(take(&r, 4), r.left)):
        for i in range(min(take(&r, r.index_size), r.left)):
            atoms[take_atom(&r, atom_count), IN_RING] = 1
    return (atoms.base, bonds.base) if r.left >= 0 else None
