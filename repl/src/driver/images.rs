//! The images that a prompt names as `@path`.

use base64::prelude::{BASE64_STANDARD, Engine};
use std::path::Path;

/// The most that the vendors take, once it is encoded.
pub const MAX_BYTES: u64 = (5 << 20) / 4 * 3;
const MAX_IMAGES: usize = 20;

pub struct Image {
    pub media_type: &'static str,
    pub base64: String,
}

pub fn media_type(path: &Path) -> Option<&'static str> {
    match &*path.extension()?.to_str()?.to_lowercase() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

fn read(path: &Path) -> Option<Image> {
    let media_type = media_type(path)?;
    path.metadata().ok().filter(|it| it.is_file() && (1..=MAX_BYTES).contains(&it.len()))?;
    Some(Image { media_type, base64: BASE64_STANDARD.encode(std::fs::read(path).ok()?) })
}

/// The prompt without the `@` of each image, so that no agent attaches one twice. A marked mention names no file.
pub fn take(prompt: &str, folder: &Path) -> (String, Vec<Image>) {
    let mut parts = prompt.split_inclusive('@').peekable();
    let (mut text, mut images, mut end) = (String::new(), Vec::new(), 0);
    while let Some(part) = parts.next() {
        end += part.len();
        let starts_word = |before: &&str| before.ends_with(char::is_whitespace) || end == 1;
        let before = part.strip_suffix('@').filter(|before| starts_word(before) && parts.peek().is_some());
        let image = if before.is_some() && images.len() < MAX_IMAGES {
            read(&folder.join(path_at(&prompt[end..])))
        } else {
            None
        };
        text += if image.is_some() { before.unwrap_or(part) } else { part };
        images.extend(image);
    }
    (text, images)
}

fn path_at(text: &str) -> &str {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split(['"', '\n']).next().unwrap_or_default(),
        None => text
            .split(char::is_whitespace)
            .next()
            .unwrap_or_default()
            .trim_end_matches([',', '.', '?', '!', ':', ';']),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fleetsh_shared::text::mention;

    #[test]
    fn only_an_image_that_the_user_names_is_taken() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.png", "b c@2x.JPG", "d.txt"].iter() {
            std::fs::write(folder.path().join(name), "x").unwrap();
        }
        let quoted = mention::mark("@a.png");
        let (text, images) =
            take(&format!("@a.png, @\"b c@2x.JPG\" me@a.png @d.txt @no.png {quoted} @"), folder.path());
        assert_eq!(text, format!("a.png, \"b c@2x.JPG\" me@a.png @d.txt @no.png {quoted} @"));
        assert_eq!(
            images.iter().map(|image| image.media_type).collect::<Vec<_>>(),
            ["image/png", "image/jpeg"]
        );
    }
}
