//! Implements [`Store`] with requests through the `object_store` crate.

use std::{
    borrow::Cow,
    io::{self, Read},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use object_store::{
    Attribute, Attributes, Error, GetOptions, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, PutPayload, Result, UpdateVersion, path::Path,
};
use tokio::sync::Mutex;

use super::runtime::{begin, failure, repeating, wait};
use crate::storage::{
    store::interface::{Object, Parts, Pending, Store, Version},
    temporary::random_id,
};

const REQUESTS_AT_ONCE: usize = 16;

/// The metadata key by which a retried conditional put recognizes its own object, if the first response was lost.
const PUT_ID: Attribute = Attribute::Metadata(Cow::Borrowed("flowput"));

pub struct Client {
    pub store: Arc<dyn ObjectStore>,
    /// Azure answers before a copy is complete. Until it is, the new object is empty.
    pub copies_later: bool,
}

fn object_of(meta: ObjectMeta) -> Object {
    // Listings and responses do not quote a tag alike.
    let tag = meta.e_tag.map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_owned());
    let tag = tag.filter(|tag| !tag.is_empty());
    Object { key: meta.location.into(), size: meta.size, tag, modified: meta.last_modified.timestamp() }
}

fn is_same(old: &Object, now: &Object) -> bool {
    old.size == now.size
        && if old.tag.is_some() { old.tag == now.tag } else { [now.modified, 0].contains(&old.modified) }
}

fn unless_absent<T>(result: Result<T>) -> Result<Option<T>> {
    if let Err(Error::NotFound { .. }) = result { Ok(None) } else { result.map(Some) }
}

fn with_range(range: Range<u64>) -> GetOptions {
    GetOptions { range: Some(range.into()), ..GetOptions::default() }
}

/// Fetches a range, or returns `None` if the object has changed. It avoids the unevenly supported `If-Match`.
async fn get_range(
    store: &dyn ObjectStore,
    path: &Path,
    object: &Object,
    range: Range<u64>,
) -> Result<Option<Vec<u8>>> {
    let response = store.get_opts(path, with_range(range.clone())).await?;
    if !is_same(object, &object_of(response.meta.clone())) {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    let mut body = response.into_stream();
    while let Some(piece) = body.try_next().await? {
        bytes.extend_from_slice(&piece);
    }
    Ok(Some(bytes))
}

/// Returns whether the put's condition held. A store also refuses a put while another request on that key is under way.
/// That request may fail and leave no object, so a refused creation is repeated until there is one.
async fn put_conditionally(
    store: &dyn ObjectStore,
    path: &Path,
    payload: PutPayload,
    options: PutOptions,
) -> Result<bool> {
    const MOST_ATTEMPTS: u32 = 8;
    for attempt in 0..MOST_ATTEMPTS {
        match store.put_opts(path, payload.clone(), options.clone()).await {
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => {}
            result => return result.map(|_| true),
        }
        match unless_absent(store.get_opts(path, GetOptions::new().with_head(true)).await)? {
            Some(there) => return Ok(there.attributes.get(&PUT_ID) == options.attributes.get(&PUT_ID)),
            None if options.mode != PutMode::Create => return Ok(false),
            None => tokio::time::sleep(Duration::from_millis(25 << attempt)).await,
        }
    }
    let problem = format!("the store keeps reporting a conflict with another request on {path}");
    Err(Error::Generic { store: "conditional put", source: problem.into() })
}

impl Client {
    /// Starts an idempotent request about one key, with retries.
    fn begin<T, F>(
        &self,
        key: &str,
        request: impl Fn(Arc<dyn ObjectStore>, Path) -> F + Send + Sync + 'static,
    ) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let store = self.store.clone();
        let path = Path::parse(key);
        begin(async move {
            let path = path?;
            repeating(|| request(store.clone(), path.clone())).await
        })
    }

    fn each<T, F>(&self, items: Vec<T>, request: fn(Arc<dyn ObjectStore>, T) -> F) -> io::Result<()>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let store = self.store.clone();
        let one = move |item: T| {
            let store = store.clone();
            repeating(move || request(store.clone(), item.clone()))
        };
        wait(stream::iter(items).map(one).buffer_unordered(REQUESTS_AT_ONCE).try_collect())
    }
}

impl Store for Client {
    fn head(&self, key: &str) -> io::Result<Option<Object>> {
        self.begin(key, |store, path| async move { unless_absent(store.head(&path).await.map(object_of)) })()
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Object>> {
        self.begin(folder, |store, path| store.list(Some(&path)).map_ok(object_of).try_collect())()
    }

    fn list_level(&self, folder: &str) -> io::Result<(Vec<Object>, Vec<String>)> {
        let level = self.begin(folder, |store, path| async move { store.list_with_delimiter(Some(&path)).await })()?;
        let folders = level.common_prefixes.into_iter().map(String::from).collect();
        Ok((level.objects.into_iter().map(object_of).collect(), folders))
    }

    fn get(&self, object: &Object, range: Range<u64>) -> Pending<Vec<u8>> {
        let shared = Arc::new(object.clone());
        let len = range.end - range.start;
        let pending = self.begin(&object.key, move |store, path| {
            let (object, range) = (shared.clone(), range.clone());
            async move {
                match get_range(&*store, &path, &object, range).await {
                    Err(Error::NotFound { .. }) => Ok(None),
                    // An object that has shrunk has no such range.
                    Err(error @ Error::Generic { .. }) if error.to_string().contains("416 Range") => Ok(None),
                    result => result,
                }
            }
        });
        Box::new(move || match pending()? {
            Some(bytes) if bytes.len() as u64 == len => Ok(bytes),
            Some(_) => Err(io::Error::other("the server gave other bytes than it was asked for")),
            None => Err(io::Error::other("it changed while it was being read; run the job again")),
        })
    }

    fn get_whole(&self, key: &str) -> io::Result<Option<(Vec<u8>, Version)>> {
        self.begin(key, |store, path| async move {
            let Some(response) = unless_absent(store.get(&path).await)? else { return Ok(None) };
            let version = Version { tag: response.meta.e_tag.clone(), number: response.meta.version.clone() };
            Ok(Some((response.bytes().await?.into(), version)))
        })()
    }

    /// Uses a one-byte `GET`, since a presigned URL does not allow `HEAD`.
    fn probe(&self) -> io::Result<Option<Object>> {
        self.begin("", |store, path| async move {
            match store.get_opts(&path, with_range(0..1)).await {
                Err(Error::NotSupported { .. }) => Ok(None),
                Err(error) if error.to_string().contains("416 Range") => Ok(None),
                response => Ok(Some(object_of(response?.meta))),
            }
        })()
    }

    fn stream(&self) -> io::Result<Box<dyn Read + Send>> {
        let rest = self.begin("", |store, path| async move { Ok(store.get(&path).await?.into_stream()) })()?;
        Ok(Box::new(Body { piece: Bytes::new(), rest: Arc::new(rest.fuse().boxed().into()) }))
    }

    fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()> {
        let payload = PutPayload::from(bytes);
        self.begin(key, move |store, path| {
            let payload = payload.clone();
            async move { store.put(&path, payload).await.map(drop) }
        })()
    }

    fn put_if(&self, key: &str, old: Option<&Version>, bytes: Vec<u8>) -> io::Result<bool> {
        let update = |Version { tag, number }| PutMode::Update(UpdateVersion { e_tag: tag, version: number });
        let attributes = Attributes::from_iter([(PUT_ID, random_id())]);
        let options =
            PutOptions { mode: old.cloned().map_or(PutMode::Create, update), attributes, ..PutOptions::default() };
        let payload = PutPayload::from(bytes);
        self.begin(key, move |store, path| {
            let (payload, options) = (payload.clone(), options.clone());
            async move { put_conditionally(&*store, &path, payload, options).await }
        })()
    }

    fn begin_parts(&self, key: &str) -> io::Result<Box<dyn Parts>> {
        let upload = self.begin(key, |store, path| async move { store.put_multipart(&path).await })()?;
        Ok(Box::new(Multipart(Arc::new(upload.into()))))
    }

    fn copy(&self, pairs: Vec<(Object, String)>) -> io::Result<()> {
        const MOST_SECONDS: usize = 600;
        let pairs = pairs.into_iter().map(|(from, to)| (from, to, self.copies_later)).collect();
        self.each(pairs, |store, (from, to, is_later)| async move {
            let to = Path::parse(to)?;
            store.copy(&Path::parse(from.key)?, &to).await?;
            for _ in 0..MOST_SECONDS {
                if !is_later || store.head(&to).await?.size == from.size {
                    return Ok(());
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Err(Error::Generic { store: "Azure", source: format!("the copy to {to} is still pending").into() })
        })
    }

    fn delete(&self, keys: Vec<String>) -> io::Result<()> {
        // S3 takes this many in one request.
        const BULK: usize = 1000;
        let paths =
            keys.iter().map(Path::parse).collect::<Result<Vec<_>, _>>().map_err(|error| failure(error.into()))?;
        self.each(paths.chunks(BULK).map(<[_]>::to_vec).collect(), |store, paths| {
            let deleted = store.delete_stream(stream::iter(paths).map(Ok).boxed());
            deleted.map(|result| unless_absent(result).map(drop)).try_collect()
        })
    }
}

struct Body {
    piece: Bytes,
    rest: Arc<Mutex<BoxStream<'static, Result<Bytes>>>>,
}

impl Read for Body {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let rest = self.rest.clone();
            let Some(piece) = wait(async move { rest.lock().await.try_next().await })? else { break };
            self.piece = piece;
        }
        (&mut self.piece).reader().read(out)
    }
}

struct Multipart(Arc<Mutex<Box<dyn MultipartUpload>>>);

impl Parts for Multipart {
    fn push(&mut self, bytes: Vec<u8>) -> Pending<()> {
        // A part takes its number here, before its request begins.
        begin(self.0.try_lock().expect("only its end holds it for long").put_part(bytes.into()))
    }

    fn complete(&mut self) -> io::Result<()> {
        let upload = self.0.clone();
        wait(async move { upload.lock().await.complete().await.map(drop) })
    }

    fn abort(&mut self) {
        let upload = self.0.clone();
        let _ = wait(async move {
            Ok(tokio::time::timeout(Duration::from_millis(800), async { upload.lock().await.abort().await }).await)
        });
    }
}
