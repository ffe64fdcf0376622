# A line here makes a name public. For a model, it is also the registration for the command line and the store.
from .data.read import read as read
from .errors import InputError as InputError
from .errors import LagwiseError as LagwiseError
from .errors import MissingExtraError as MissingExtraError
from .models.arima.spec import ARIMA as ARIMA
from .models.arima.spec import AutoARIMA as AutoARIMA
from .models.baselines import Naive as Naive
from .models.contract import Model as Model
from .models.fit import Fit as Fit
from .models.forecast import Forecast as Forecast
from .models.smoothing.ets import ETS as ETS
from .models.smoothing.ets import AutoETS as AutoETS
from .models.transformed import BoxCox as BoxCox
from .models.transformed import Log as Log
from .workflow.fits import Fits as Fits
from .workflow.fits import fit as fit
from .workflow.forecasting import forecast as forecast
