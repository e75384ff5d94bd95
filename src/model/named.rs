//! Enums whose variants have one spelling in flags, JSON and text.

macro_rules! named {
    ($name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub enum $name { $(#[serde(rename = $text)] $variant),+ }

        impl Named for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

pub trait Named: Copy + 'static {
    const ALL: &[Self];
    fn name(self) -> &'static str;
}

impl<T: Copy + strum::VariantArray + Into<&'static str>> Named for T {
    const ALL: &[Self] = T::VARIANTS;
    fn name(self) -> &'static str {
        self.into()
    }
}
