//! The arithmetic types that C++ and Rust have in common.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    pub(crate) rust_name: &'static str,
    pub(super) cpp_name: &'static str,
    pub(crate) size: u64,
}

impl Scalar {
    pub(crate) const BOOL: Self = Self::new("bool", "bool", 1);
    /// Its signedness depends on the target.
    pub(crate) const CHAR: Self = Self::new("c_char", "char", 1);
    pub(crate) const I8: Self = Self::new("i8", "int8_t", 1);
    pub(crate) const U8: Self = Self::new("u8", "uint8_t", 1);
    pub(crate) const I16: Self = Self::new("i16", "int16_t", 2);
    pub(crate) const U16: Self = Self::new("u16", "uint16_t", 2);
    pub(crate) const I32: Self = Self::new("i32", "int", 4);
    pub(crate) const U32: Self = Self::new("u32", "unsigned", 4);
    pub(crate) const I64: Self = Self::new("i64", "int64_t", 8);
    pub(crate) const U64: Self = Self::new("u64", "uint64_t", 8);
    pub(crate) const F32: Self = Self::new("f32", "float", 4);
    pub(crate) const F64: Self = Self::new("f64", "double", 8);
    const I128: Self = Self::new("i128", "__int128", 16);
    const U128: Self = Self::new("u128", "unsigned __int128", 16);
    const ISIZE: Self = Self::new("isize", "ptrdiff_t", 8);
    const USIZE: Self = Self::new("usize", "size_t", 8);

    const SIGNED: [Self; 5] = [Self::I8, Self::I16, Self::I32, Self::I64, Self::I128];
    const UNSIGNED: [Self; 5] = [Self::U8, Self::U16, Self::U32, Self::U64, Self::U128];
    const OTHERS: [Self; 6] =
        [Self::BOOL, Self::CHAR, Self::F32, Self::F64, Self::ISIZE, Self::USIZE];

    pub(crate) fn from_rust_name(name: &str) -> Option<Self> {
        let mut scalars = Self::SIGNED.iter().chain(&Self::UNSIGNED).chain(&Self::OTHERS);
        scalars.find(|scalar| scalar.rust_name == name).copied()
    }

    /// Recognizes the typedefs that map to a different Rust type than their underlying type does.
    pub(crate) fn from_typedef_name(name: &str) -> Option<Self> {
        match name {
            "size_t" | "_ZSt6size_t" | "uintptr_t" => Some(Self::USIZE),
            "ptrdiff_t" | "_ZSt9ptrdiff_t" | "intptr_t" | "ssize_t" => Some(Self::ISIZE),
            "__nv_bool" => Some(Self::BOOL),
            _ => None,
        }
    }

    /// Returns the signed integer of `size` bytes, if there is one.
    pub(crate) fn find_signed(size: u64) -> Option<Self> {
        Self::SIGNED.into_iter().find(|integer| integer.size == size)
    }

    /// Returns the unsigned integer of `size` bytes, if there is one.
    pub(crate) fn find_unsigned(size: u64) -> Option<Self> {
        Self::UNSIGNED.into_iter().find(|integer| integer.size == size)
    }

    /// Resolves `size_t` and `ptrdiff_t`, as a compiler does in template arguments.
    pub(crate) fn to_underlying(self) -> Self {
        match self {
            Self::USIZE => Self::U64,
            Self::ISIZE => Self::I64,
            _ => self,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(super) fn is_signed_integer(self) -> bool {
        Self::SIGNED.contains(&self.to_underlying())
    }

    /// Returns the integer of the same signedness with `size` bytes, or `None` for other scalars.
    pub(super) fn with_size(self, size: u64) -> Option<Self> {
        if self.is_signed_integer() {
            Self::find_signed(size)
        } else if Self::UNSIGNED.contains(&self.to_underlying()) {
            Self::find_unsigned(size)
        } else {
            None
        }
    }

    const fn new(rust_name: &'static str, cpp_name: &'static str, size: u64) -> Self {
        Self { rust_name, cpp_name, size }
    }
}
