//! The behaviour that every store must have, as functions over any [`ObjectStore`].

use std::sync::Arc;

use serde_json::Value;
use tablefile::airflow::ConnectionRef;
use tablefile::runtime::{NoProgress, RunContext, RuntimeConfig};
use tablefile::store::{
    ListDepth, Location, ObjectBody, ObjectMetadata, ObjectStore, StoreCredentials, StoreError,
};

/// Runs `test` on the store of `uri`, opened as a job with this Airflow `connection` would open it.
pub fn run_with_store(uri: &str, connection: &Value, test: impl AsyncFnOnce(&dyn ObjectStore)) {
    let context = RunContext::new(RuntimeConfig::default(), Arc::new(NoProgress)).unwrap();
    let location = Location::parse("uri", uri).unwrap();
    let reference = ConnectionRef::Inline {
        setting: "test",
        text: connection.to_string().into(),
    };
    let credentials =
        StoreCredentials::default().with_connection(location.backend(), Some(reference.into()));
    let result = context.block_on(async {
        test(&*context.open_store(&credentials, &location).await?).await;
        Ok(())
    });
    result.unwrap();
}

/// Content that is larger than one part of an upload.
pub fn generate_large_content() -> Vec<u8> {
    (0..9_000_000_u32)
        .map(|index| (index % 251) as u8)
        .collect()
}

/// Checks the reads of a store that has the content of `generate_large_content` at `key`.
pub async fn assert_reads_conform(store: &dyn ObjectStore, key: &str) -> ObjectMetadata {
    assert_eq!(
        store.head_object(&format!("{key}-absent")).await.unwrap(),
        None
    );
    let object = store.head_object(key).await.unwrap().unwrap();
    let content = generate_large_content();
    assert_eq!(object.key, key);
    assert_eq!(object.size, content.len() as u64);
    for range in [0..object.size, 0..0, 8_388_600..8_388_700] {
        let expected = &content[range.start as usize..range.end as usize];
        assert!(
            store.get_range(&object, range.clone()).await.unwrap() == expected,
            "{range:?}"
        );
    }
    object
}

/// Checks every operation of a store that has no objects under `root`, which is empty or ends with a slash.
pub async fn assert_store_conforms(store: &dyn ObjectStore, root: &str) {
    assert_versions_conform(store, &format!("{root}large")).await;
    assert_listings_conform(store, root).await;
    assert_conditional_writes_conform(store, &format!("{root}state")).await;
}

async fn put_string(store: &dyn ObjectStore, key: &str, content: &'static str) {
    store
        .put_object(key, ObjectBody::Bytes(content.into()), "text/plain")
        .await
        .unwrap();
}

async fn get_metadata(store: &dyn ObjectStore, key: &str) -> ObjectMetadata {
    store.head_object(key).await.unwrap().unwrap()
}

async fn assert_versions_conform(store: &dyn ObjectStore, key: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, generate_large_content()).unwrap();
    store
        .put_object(key, ObjectBody::File(file.path().to_owned()), "text/plain")
        .await
        .unwrap();
    let old_version = assert_reads_conform(store, key).await;

    put_string(store, key, "replaced").await;
    let error = store.get_range(&old_version, 0..4).await.unwrap_err();
    assert_eq!(error.find_source(), Some(&StoreError::ObjectChanged));
    assert!(!store.delete_if_unchanged(&old_version).await.unwrap());
    assert!(
        store
            .delete_if_unchanged(&get_metadata(store, key).await)
            .await
            .unwrap()
    );
    assert_eq!(store.head_object(key).await.unwrap(), None);
}

async fn assert_listings_conform(store: &dyn ObjectStore, root: &str) {
    let names = [
        "in/B",
        "in/a b+c=%41é.csv",
        "in/empty",
        "in/sub/deep",
        "inbox/other",
    ];
    for name in names {
        let content = if name == "in/empty" { "" } else { "text" };
        put_string(store, &format!("{root}{name}"), content).await;
    }
    assert_eq!(
        store.head_object(&format!("{root}in/sub")).await.unwrap(),
        None
    );
    for (prefix, depth, expected_names, expected_prefixes) in [
        ("in/", ListDepth::Recursive, &names[..4], &[][..]),
        ("in/", ListDepth::Shallow, &names[..3], &["in/sub/"]),
        ("in/a", ListDepth::Shallow, &names[1..2], &[]),
        ("in/B", ListDepth::Shallow, &names[..1], &[]),
        ("in/B", ListDepth::Recursive, &names[..1], &[]),
        ("in", ListDepth::Recursive, &names, &[]),
        ("none/", ListDepth::Recursive, &[], &[]),
    ] {
        let listing = store
            .list_objects(&format!("{root}{prefix}"), depth)
            .await
            .unwrap();
        let actual_names: Vec<_> = listing
            .objects
            .iter()
            .map(|object| object.key.strip_prefix(root).unwrap())
            .collect();
        let actual_prefixes: Vec<_> = listing
            .prefixes
            .iter()
            .map(|key| key.strip_prefix(root).unwrap())
            .collect();
        assert_eq!(actual_names, expected_names, "{prefix}");
        assert_eq!(actual_prefixes, expected_prefixes, "{prefix}");
        for object in &listing.objects {
            assert_eq!(
                store.get_range(object, 0..object.size).await.unwrap().len() as u64,
                object.size
            );
            // Not every server includes versions in a listing.
            assert!(
                object.version.is_empty()
                    || object.version == get_metadata(store, &object.key).await.version
            );
        }
    }
}

async fn assert_conditional_writes_conform(store: &dyn ObjectStore, key: &str) {
    assert!(store.put_if_unchanged(key, "1".into(), None).await.unwrap());
    assert!(!store.put_if_unchanged(key, "2".into(), None).await.unwrap());
    let first_version = get_metadata(store, key).await;
    assert!(
        store
            .put_if_unchanged(key, "3".into(), Some(&first_version))
            .await
            .unwrap()
    );
    assert!(
        !store
            .put_if_unchanged(key, "4".into(), Some(&first_version))
            .await
            .unwrap()
    );
    assert_eq!(
        store
            .get_range(&get_metadata(store, key).await, 0..1)
            .await
            .unwrap(),
        "3"
    );
}

/// Checks that of several concurrent writers that expect one version of `key`, exactly one succeeds.
pub async fn assert_one_concurrent_write_succeeds(store: &dyn ObjectStore, key: &str) {
    for round in 0..3 {
        let expected = store.head_object(key).await.unwrap();
        let contents = ["a", "b", "c", "d"].map(|writer| format!("{round}{writer}"));
        let writes = contents
            .iter()
            .map(|content| store.put_if_unchanged(key, content.clone().into(), expected.as_ref()));
        let results = futures::future::try_join_all(writes).await.unwrap();
        assert_eq!(
            results.iter().filter(|is_written| **is_written).count(),
            1,
            "{results:?}"
        );
        let writer_index = results.iter().position(|is_written| *is_written).unwrap();
        let actual = store
            .get_range(&get_metadata(store, key).await, 0..2)
            .await
            .unwrap();
        assert_eq!(actual, contents[writer_index]);
    }
}
