//! The usual names of columns, among them those of Shopify, WooCommerce and Google Analytics.

use super::columns::Role;

const USERS: &str = "user|customer|client|member|visitor|buyer|shopper|reader|reviewer|listener|viewer|player|cust";
const ITEMS: &str = "item|product|movie|film|book|article|song|track|game|video|business|anime|recipe|news|course|prod";
const CODES: &str = "id|idx|index|no|nr|number|key|code|uuid";
const EVENTS: &str = "order|ordered|purchase|purchased|invoice|transaction|event|review|unixreview|rating|rated|created|\
    interaction|sale|visit|click|clicked|view|viewed|watched|played|bought|unix";

pub(super) const USER: Role = Role {
    what: "user",
    flag: "user_column",
    groups: &[
        (USERS, CODES),
        (USERS, ""),
        ("uid|u", ""),
        (USERS, "name|email"),
        ("userpseudo|pseudo|anonymous|distinct|fullvisitor|customeruser|customerunique|externaluser", "id"),
        ("account|person|profile|session", "id|"),
        ("customeruser|email|emailaddress|billingemail|emailbilling|billingemailaddress|contactemail", ""),
    ],
};
pub(super) const ITEM: Role = Role {
    what: "item",
    flag: "item_column",
    groups: &[
        (ITEMS, CODES),
        ("sku|asin|isbn|stockcode|iid|productsku|itemsku", "|id"),
        ("lineitemsku|variantsku|parentasin", ""),
        (ITEMS, ""),
        ("artist|album|venue|place|poi|location|content|app|listing|post", "id|"),
        (ITEMS, "name|title"),
        ("i", ""),
        ("variant|variation", "id"),
        ("lineitem", "name"),
        LISTS.groups[0],
    ],
};
/// A column of items that holds several in a cell.
pub(super) const LISTS: Role =
    Role { what: "item", flag: "", groups: &[("item|product|movie|book|article|song|track|sku", "s|ids|list")] };
pub(super) const RATING: Role = Role {
    what: "rating",
    flag: "rating_column",
    groups: &[("|user|book|movie|star|review", "rating|ratings"), ("stars|score|overall|reviewscore", "")],
};
pub(super) const QUANTITY: Role = Role {
    what: "quantity",
    flag: "rating_column",
    groups: &[
        ("|order|product|item|lineitem|line", "quantity|qty"),
        ("qty|quantity", "ordered|sold|purchased|refund"),
        ("count|plays|playcount|units|clicks|views", ""),
    ],
};
/// A column in which 0 marks a pair that did not happen, such as a sampled negative.
pub(super) const LABEL: Role = Role {
    what: "weight",
    flag: "rating_column",
    groups: &[("label|weight", ""), ("|is", "click|clicked|like|liked")],
};
/// Further names of a [`LABEL`], which count only if the column holds nothing but yes and no.
pub(super) const OUTCOME: Role = Role {
    what: "weight",
    flag: "rating_column",
    groups: &[
        ("target|y|response|outcome|relevance|conversion", ""),
        ("|is|has|was", "purchase|purchased|buy|bought|converted|watched|played|interacted|positive|relevant"),
    ],
};
/// A yes or a no from someone who has the item.
pub(super) const OPINION: Role = Role {
    what: "rating",
    flag: "rating_column",
    groups: &[
        ("|is|would", "recommend|recommended"),
        ("voted|thumb|thumbs", "up"),
        ("feedback|sentiment|opinion|reaction|thumb|thumbs|enjoyed", ""),
    ],
};
pub(super) const EVENT: Role = Role {
    what: "event",
    flag: "event_column",
    groups: &[("event|interaction|action|behavior|behaviour|activity", "type|kind")],
};
/// Columns that hold kinds of event only if one of their values is a usual kind.
pub(super) const ACTION: Role =
    Role { groups: &[("event|interaction|action|behavior|behaviour|activity", "|name")], ..EVENT };
/// Columns that hold kinds of event only if most of their values are usual kinds.
pub(super) const TYPE: Role = Role { groups: &[("|transaction|line", "type|kind|status")], ..EVENT };
pub(super) const STATUS: Role = Role {
    what: "status",
    flag: "",
    groups: &[("|order|financial|payment|transaction|purchase|invoice|line|item|return|refund", "status")],
};
/// Further names of a [`STATUS`], which count only if the column has an order that did not stand.
pub(super) const STATE: Role = Role { groups: &[("|order|payment", "state")], ..STATUS };
/// How many of a row's own units came back.
pub(super) const RETURNED_UNITS: Role = Role {
    what: "returned units",
    flag: "",
    groups: &[("return|returned|refund|refunded", "quantity|qty|units"), ("quantity|qty|units", "returned|refunded")],
};
pub(super) const RETURNED: Role = Role {
    what: "returned",
    flag: "",
    groups: &[
        ("|is|was", "returned|refunded|cancelled|canceled|return|refund"),
        ("returned|cancelled|canceled|return", "at|date|flag"),
    ],
};
pub(super) const ORDER: Role = Role {
    what: "order",
    flag: "",
    groups: &[("order|invoice|transaction", CODES), ("order|invoice|ordername|name", "")],
};
/// The item's title on a row of interactions.
pub(super) const LINE_TITLE: Role = Role {
    what: "title",
    flag: "title_column",
    groups: &[
        (ITEMS, "title|name"),
        ("lineitem", "name|title"),
        ("title", ""),
        ("|item|product", "description"),
        ("name", ""),
    ],
};
/// What the rows of one product's variants share in an item table.
pub(super) const FAMILY: Role = Role { what: "product", flag: "", groups: &[("handle|urlhandle|parent", "")] };
pub(super) const TIME: Role = Role {
    what: "time",
    flag: "time_column",
    groups: &[
        ("timestamp|datetime|ts", "|ms|utc"),
        (EVENTS, "timestamp|datetime|ts|at"),
        ("date|tdat", ""),
        (EVENTS, "date|on"),
        ("time|when|day", ""),
        ("order|purchase|invoice|transaction|event|unixreview|rating|created|interaction|click|unix", "time"),
        ("review", "time"),
        ("date", "created|ordered|purchased"),
    ],
};
/// The ids of an item table, where no name of [`ITEM`] is found.
pub(super) const ID: Role = Role { what: "id", flag: "id_column", groups: &[("id|key|code", ""), ("handle", "")] };
pub(super) const TITLE: Role = Role {
    what: "title",
    flag: "title_column",
    groups: &[
        ("title", ""),
        (ITEMS, "title"),
        (ITEMS, "name"),
        ("name|displayname", ""),
        ("primary|original", "title"),
    ],
};
pub(super) const HEAD: Role =
    Role { what: "head", flag: "", groups: &[("head|subject|source|src|from|h|s", "|id|entity|name")] };
pub(super) const RELATION: Role = Role {
    what: "relation",
    flag: "",
    groups: &[("relation|relationship|predicate|rel|property|attribute|edge|r|p", "|id|type|name")],
};
pub(super) const TAIL: Role = Role {
    what: "tail",
    flag: "",
    groups: &[("tail|object|target|dst|to|value|t|o", "|id|entity|name"), ("entity", "|id")],
};
