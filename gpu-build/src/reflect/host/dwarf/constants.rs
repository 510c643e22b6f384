//! The constants of the DWARF standard that describe functions and types.

/// `DW_TAG_*`: the kind of an entry.
pub(in crate::reflect::host) mod tag {
    pub(crate) const ARRAY: u64 = 0x01;
    pub(crate) const CLASS: u64 = 0x02;
    pub(crate) const ENUMERATION: u64 = 0x04;
    pub(crate) const FORMAL_PARAMETER: u64 = 0x05;
    pub(crate) const MEMBER: u64 = 0x0d;
    pub(crate) const POINTER: u64 = 0x0f;
    pub(crate) const REFERENCE: u64 = 0x10;
    pub(crate) const STRUCTURE: u64 = 0x13;
    pub(crate) const SUBROUTINE: u64 = 0x15;
    pub(crate) const TYPEDEF: u64 = 0x16;
    pub(crate) const UNION: u64 = 0x17;
    pub(crate) const UNSPECIFIED_PARAMETERS: u64 = 0x18;
    pub(crate) const INHERITANCE: u64 = 0x1c;
    pub(crate) const SUBRANGE: u64 = 0x21;
    pub(crate) const BASE: u64 = 0x24;
    pub(crate) const CONST: u64 = 0x26;
    pub(crate) const ENUMERATOR: u64 = 0x28;
    pub(crate) const SUBPROGRAM: u64 = 0x2e;
    pub(crate) const VARIABLE: u64 = 0x34;
    pub(crate) const VOLATILE: u64 = 0x35;
    pub(crate) const RESTRICT: u64 = 0x37;
    pub(crate) const NAMESPACE: u64 = 0x39;
    pub(crate) const RVALUE_REFERENCE: u64 = 0x42;
}

/// `DW_AT_*`: the name of an attribute.
pub(in crate::reflect::host) mod attribute {
    pub(crate) const NAME: u64 = 0x03;
    pub(crate) const BYTE_SIZE: u64 = 0x0b;
    pub(crate) const BIT_SIZE: u64 = 0x0d;
    pub(crate) const LANGUAGE: u64 = 0x13;
    pub(crate) const CONST_VALUE: u64 = 0x1c;
    pub(crate) const PROTOTYPED: u64 = 0x27;
    pub(crate) const UPPER_BOUND: u64 = 0x2f;
    pub(crate) const ABSTRACT_ORIGIN: u64 = 0x31;
    pub(crate) const ACCESSIBILITY: u64 = 0x32;
    pub(crate) const ARTIFICIAL: u64 = 0x34;
    pub(crate) const CALLING_CONVENTION: u64 = 0x36;
    pub(crate) const COUNT: u64 = 0x37;
    pub(crate) const DATA_MEMBER_LOCATION: u64 = 0x38;
    pub(crate) const DECLARATION: u64 = 0x3c;
    pub(crate) const ENCODING: u64 = 0x3e;
    pub(crate) const EXTERNAL: u64 = 0x3f;
    pub(crate) const SPECIFICATION: u64 = 0x47;
    pub(crate) const TYPE: u64 = 0x49;
    pub(crate) const LINKAGE_NAME: u64 = 0x6e;
    pub(crate) const STR_OFFSETS_BASE: u64 = 0x72;
    pub(crate) const ALIGNMENT: u64 = 0x88;
    pub(crate) const MIPS_LINKAGE_NAME: u64 = 0x2007;
    pub(crate) const GNU_VECTOR: u64 = 0x2107;
}

/// `DW_ATE_*`: the representation of a base type.
pub(in crate::reflect::host) mod encoding {
    pub(crate) const BOOLEAN: u64 = 0x02;
    pub(crate) const FLOAT: u64 = 0x04;
    pub(crate) const SIGNED: u64 = 0x05;
    pub(crate) const SIGNED_CHAR: u64 = 0x06;
    pub(crate) const UNSIGNED: u64 = 0x07;
    pub(crate) const UNSIGNED_CHAR: u64 = 0x08;
    pub(crate) const UTF: u64 = 0x10;
}

/// `DW_ACCESS_public`.
pub(in crate::reflect::host) const PUBLIC_ACCESS: u64 = 1;

/// `DW_CC_normal`.
pub(in crate::reflect::host) const NORMAL_CALLING_CONVENTION: u64 = 1;

/// `DW_LANG_*` for C89, C, C99, C11, C17 and C23.
pub(super) const C_LANGUAGES: [u64; 6] = [0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e];
